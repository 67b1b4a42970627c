"""Make an operation's arguments safe to send and to store. Client and gateway both run this."""

import math
from collections.abc import Mapping
from typing import Any

from teamlore.common import limits
from teamlore.common.json_types import JsonObject
from teamlore.common.redaction import redact, redact_field
from teamlore.common.text import storable
from teamlore.errors import InvalidRequest, LimitExceeded

# These fields are not redacted, since two different ids could become the same marker.
_IDENTIFIERS = frozenset(
    {"id", "key", "sessionId", "scopeKey", "idempotencyKey", "cursor", "agent_id"}
)
# The argument of `purge_text`, which is searched for and never stored.
_LEAKED_TEXT = "leakedText"


def sanitize(arguments: Mapping[str, Any]) -> JsonObject:
    """Clean and redact every string, at any depth."""
    return _clean_object(arguments, depth=1, free_form=False)


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"The JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels.")


def _clean_object(fields: Mapping[str, Any], depth: int, free_form: bool) -> JsonObject:
    """Clean an object. `free_form` is true inside `metadata`, where keys may hold secrets too."""
    cleaned: JsonObject = {}
    for raw_name, value in fields.items():
        name = storable(str(raw_name))
        stored_name = redact(name) if free_form else name
        if isinstance(value, str) and depth == 1 and name == _LEAKED_TEXT:
            cleaned[name] = storable(value)
        elif isinstance(value, str):
            cleaned[stored_name] = _clean_text_field(name, storable(value), free_form)
        else:
            is_value_free_form = free_form or name == "metadata"
            cleaned[stored_name] = _clean_value(value, depth, is_value_free_form)
    return cleaned


def _clean_text_field(name: str, text: str, free_form: bool) -> str:
    if free_form:
        return redact_field(name, text)
    if name in _IDENTIFIERS:
        return text
    return redact(text)


def _clean_value(value: object, depth: int, free_form: bool) -> object:
    if isinstance(value, str):
        return redact(storable(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidRequest(f"{value} is not a JSON number.")
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth >= limits.JSON_DEPTH:
        raise too_deep()
    if isinstance(value, Mapping):
        return _clean_object(value, depth + 1, free_form)
    return [_clean_value(item, depth + 1, free_form) for item in value]
