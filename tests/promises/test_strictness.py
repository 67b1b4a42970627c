"""The comparison of surfaces tells stricter from looser."""

import pytest

from tests.promises.strictness import breaks

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def list_of(item):
    return {"type": "array", "items": item}


def problems_between(old_entry, new_entry):
    return breaks({"operations": {"f": old_entry}}, {"operations": {"f": new_entry}})


# From a wide argument to a narrow one, which breaks callers. The way back breaks nobody.
NARROWINGS = [
    (record(a=TEXT), record(), ".a is gone"),
    (record(a=TEXT), record(["a"], a=TEXT), ".a is now required"),
    (record(), record() | {"additionalProperties": False}, " now refuses unknown names"),
    (NUMBER, INTEGER, " takes integer, not number"),
    ({}, TEXT, " takes string, not anything"),
    ({"anyOf": [TEXT, INTEGER]}, TEXT, " takes string, not integer"),
    (TEXT, TEXT | {"enum": ["a"]}, " now takes only ['a']"),
    (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a"]}, " no longer takes 'b'"),
    (TEXT, TEXT | {"pattern": "^a"}, " has a new pattern"),
    (TEXT, TEXT | {"maxLength": 9}, " has a lower maxLength"),
    (list_of(TEXT), list_of(TEXT) | {"minItems": 1}, " has a higher minItems"),
    (INTEGER | {"maximum": 9}, INTEGER | {"exclusiveMaximum": 9}, " has a lower maximum"),
    (NUMBER | {"minimum": 0}, NUMBER | {"exclusiveMinimum": 0}, " has a higher minimum"),
    (list_of(record(a=NUMBER)), list_of(record(a=INTEGER)), "[].a takes integer, not number"),
    (INTEGER | {"default": 5}, INTEGER, " defaults to None, not 5"),
    (TEXT | {"offers": ["repeats"]}, TEXT, " has lost repeats"),
]
# From a result that promises much to one that promises less.
WEAKENINGS = [
    (record(a=TEXT), record(), ".a is gone"),
    (list_of(record(a=record(b=TEXT))), list_of(record(a=record())), "[].a.b is gone"),
    (INTEGER, NUMBER, " gives number, not integer"),
    (TEXT, TEXT | {"nullable": True}, " can now be null"),
    (TEXT, {}, " gives anything, not string"),
]


@pytest.mark.parametrize(("wide", "narrow", "problem"), NARROWINGS)
def test_arguments_may_only_widen(wide, narrow, problem):
    expected = [f"operations: f arguments{problem}"]
    assert problems_between({"arguments": wide}, {"arguments": narrow}) == expected
    assert problems_between({"arguments": narrow}, {"arguments": wide}) == []


@pytest.mark.parametrize(("strong", "weak", "problem"), WEAKENINGS)
def test_results_may_only_promise_more(strong, weak, problem):
    expected = [f"operations: f result{problem}"]
    assert problems_between({"result": strong}, {"result": weak}) == expected
    assert problems_between({"result": weak}, {"result": strong}) == []


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ({}, None, "is gone"),
        ({"capability": "read"}, {"capability": "write"}, "needs write, not read"),
        ({"status": 200}, {"status": 404}, "answers 404, not 200"),
        ({"offers": ["search"]}, {"offers": ["remember"]}, "has lost search"),
    ],
)
def test_entry_keeps_what_it_had(old, new, problem):
    assert problems_between(old, new) == [f"operations: f {problem}"]
    assert problems_between(old, old) == []


def test_shapes_are_compared_by_content_and_not_by_name():
    def surface(shape_name, shape):
        return {
            "operations": {"f": {"result": {"$ref": shape_name}}},
            "shapes": {shape_name: shape},
        }

    released = surface("Old", record(a=TEXT))
    assert breaks(released, surface("New", record(a=TEXT, b=TEXT))) == []
    assert breaks(released, surface("Old", record(b=TEXT))) == ["operations: f result.a is gone"]
