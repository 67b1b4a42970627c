"""Compare two surfaces, as `surface.py` describes them. Whatever is added or looser passes."""

import math
from http import HTTPStatus

_UPPER_BOUNDS = ("maxLength", "maxItems", "maxProperties")
_LOWER_BOUNDS = ("minLength", "minItems", "minProperties")
_INNER_SCHEMAS = {"items": "[]", "additionalProperties": ".*", "propertyNames": ".(names)"}


def breaks(released, current):
    """List what would break a program that was written against the released surface."""
    comparison = _Comparison(released.get("shapes", {}), current.get("shapes", {}))
    problems = []
    for section in sorted(released.keys() - {"shapes"}):
        for name, old in released[section].items():
            new = current.get(section, {}).get(name)
            problems += comparison.entry(old, new, f"{section}: {name}")
    return problems


class _Comparison:
    def __init__(self, old_shapes, new_shapes):
        self._old_shapes = old_shapes
        self._new_shapes = new_shapes

    def entry(self, old, new, where):
        if new is None:
            yield f"{where} is gone"
            return
        # Capabilities do not include one another, so any other one can lock a token out.
        if new.get("capability") != old.get("capability"):
            yield f"{where} needs {new.get('capability')}, not {old.get('capability')}"
        if "status" in old and new["status"] not in (old["status"], HTTPStatus.OK):
            yield f"{where} answers {new['status']}, not {old['status']}"
        yield from _lost_offers(old, new, where)
        if "arguments" in old:
            yield from self._argument(old["arguments"], new["arguments"], f"{where} arguments")
        if "result" in old:
            yield from self._result(old["result"], new["result"], f"{where} result")

    def _argument(self, old, new, where):
        """Every value that the old schema took must still be taken, and mean the same."""
        old = _resolved(old, self._old_shapes)
        new = _resolved(new, self._new_shapes)
        if "default" in old and new.get("default") != old["default"]:
            yield f"{where} defaults to {new.get('default')!r}, not {old['default']!r}"
        if "anyOf" in old or "anyOf" in new:
            for old_choice in _choices(old):
                attempts = [self._argument(old_choice, choice, where) for choice in _choices(new)]
                yield from min(map(list, attempts), key=len)
            return
        if not _is_within(old.get("type"), new.get("type")):
            yield f"{where} takes {new['type']}, not {old.get('type', 'anything')}"
            return
        yield from _lost_offers(old, new, where)
        yield from _narrower_values(old, new, where)
        yield from _tighter_bounds(old, new, where)
        yield from self._fields_of_argument(old, new, where)
        for keyword, suffix in _INNER_SCHEMAS.items():
            if isinstance(new.get(keyword), dict) and old.get(keyword) is not False:
                old_inner = old[keyword] if isinstance(old.get(keyword), dict) else {}
                yield from self._argument(old_inner, new[keyword], where + suffix)

    def _fields_of_argument(self, old, new, where):
        for name in new.get("required", []):
            if name not in old.get("required", []):
                yield f"{where}.{name} is now required"
        took_others = old.get("additionalProperties") is not False
        if took_others and new.get("additionalProperties") is False:
            yield f"{where} now refuses unknown names"
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self._argument(field, new["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is gone"

    def _result(self, old, new, where):
        """Every field must still be there, and hold no type that it did not hold before."""
        old = _resolved(old, self._old_shapes)
        new = _resolved(new, self._new_shapes)
        if "type" not in old and "anyOf" not in old:
            return
        if new.get("nullable") and not old.get("nullable"):
            yield f"{where} can now be null"
        if "anyOf" in old or "anyOf" in new:
            for old_choice in _choices(old):
                attempts = [self._result(old_choice, choice, where) for choice in _choices(new)]
                yield from min(map(list, attempts), key=len)
            return
        if not _is_within(new.get("type"), old["type"]):
            yield f"{where} gives {new.get('type', 'anything')}, not {old['type']}"
            return
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self._result(field, new["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is gone"
        for keyword, suffix in _INNER_SCHEMAS.items():
            if isinstance(old.get(keyword), dict) and isinstance(new.get(keyword), dict):
                yield from self._result(old[keyword], new[keyword], where + suffix)


def _resolved(schema, shapes):
    if "$ref" in schema:
        return shapes[schema["$ref"]] | schema
    return schema


def _choices(schema):
    if "anyOf" in schema:
        return schema["anyOf"]
    return [{keyword: value for keyword, value in schema.items() if keyword != "default"}]


def _is_within(narrow_type, wide_type):
    """None stands for any type."""
    if wide_type is None or wide_type == narrow_type:
        return True
    return narrow_type == "integer" and wide_type == "number"


def _lost_offers(old, new, where):
    for offer in old.get("offers", []):
        if offer not in new.get("offers", []):
            yield f"{where} has lost {offer}"


def _narrower_values(old, new, where):
    if "enum" in new and "enum" not in old:
        yield f"{where} now takes only {new['enum']}"
    elif "enum" in new:
        for value in old["enum"]:
            if value not in new["enum"]:
                yield f"{where} no longer takes {value!r}"
    for keyword in ("pattern", "format", "multipleOf", "uniqueItems"):
        if keyword in new and new[keyword] != old.get(keyword):
            yield f"{where} has a new {keyword}"


def _tighter_bounds(old, new, where):
    for keyword in _UPPER_BOUNDS:
        if new.get(keyword, math.inf) < old.get(keyword, math.inf):
            yield f"{where} has a lower {keyword}"
    for keyword in _LOWER_BOUNDS:
        if new.get(keyword, 0) > old.get(keyword, 0):
            yield f"{where} has a higher {keyword}"
    if _highest(new) < _highest(old):
        yield f"{where} has a lower maximum"
    if _lowest(new) > _lowest(old):
        yield f"{where} has a higher minimum"


def _highest(schema):
    if "exclusiveMaximum" not in schema:
        return schema.get("maximum", math.inf)
    if schema["type"] == "integer":
        return schema["exclusiveMaximum"] - 1
    return math.nextafter(schema["exclusiveMaximum"], -math.inf)


def _lowest(schema):
    if "exclusiveMinimum" not in schema:
        return schema.get("minimum", -math.inf)
    if schema["type"] == "integer":
        return schema["exclusiveMinimum"] + 1
    return math.nextafter(schema["exclusiveMinimum"], math.inf)
