"""The comparisons of answers and of rows notice a loss, and let an addition pass."""

from tests.promises.differences import in_answer, in_tables


def test_answer_may_only_gain_fields():
    released = [{"key": "a", "tags": ["x"], "age": "1m"}]

    def problems(current):
        return list(in_answer(released, current, "read"))

    assert problems([{"key": "a", "tags": ["x"], "age": "2y", "new": 1}]) == []
    assert problems([{"key": "a", "tags": ["x"]}]) == ["read[0].age is gone"]
    assert problems([released[0] | {"tags": ["y"]}]) == ["read[0].tags[0] is 'y', not 'x'"]
    assert problems([]) == ["read has 0 items, not 1"]


def test_tables_may_only_gain_rows_and_columns():
    released = {"memories": [{"id": 1, "title": None}]}
    lost = ["memories has lost or changed the row [1, null]"]

    grown = {"memories": [{"id": 2, "title": "b"}, {"id": 1, "title": None, "new": 0}], "more": []}
    assert list(in_tables(released, grown)) == []
    assert list(in_tables(released, {"memories": [{"id": 1, "title": ""}]})) == lost
    assert list(in_tables(released, {"memories": [{"id": 1}]})) == lost
    assert list(in_tables(released, {})) == lost
