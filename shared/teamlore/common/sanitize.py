"""Make an operation's arguments safe to send and to store. Both ends of the wire run this."""

import math
from collections.abc import Mapping
from typing import Any

from teamlore.common import limits
from teamlore.common.redaction import redact, redact_field
from teamlore.common.text import storable
from teamlore.errors import InvalidRequest, LimitExceeded

# Redacting these could make two different things collide.
_IDENTIFIERS = frozenset(
    {"id", "key", "sessionId", "scopeKey", "idempotencyKey", "cursor", "agent_id"}
)


def sanitize(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Clean and redact every string, at any depth."""
    return _object(arguments, depth=1, free_form=False)


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"The JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels.")


def _object(fields: Mapping[str, Any], depth: int, free_form: bool) -> dict[str, Any]:
    cleaned = {}
    for raw_name, value in fields.items():
        name = storable(str(raw_name))
        if not isinstance(value, str):
            value = _value(value, depth, free_form or name == "metadata")
        elif free_form:
            value = redact_field(name, storable(value))
        else:
            value = storable(value) if name in _IDENTIFIERS else redact(storable(value))
        cleaned[redact(name) if free_form else name] = value
    return cleaned


def _value(value: object, depth: int, free_form: bool) -> object:
    if isinstance(value, str):
        return redact(storable(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidRequest(f"{value} is not a JSON number.")
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth >= limits.JSON_DEPTH:
        raise too_deep()
    if isinstance(value, Mapping):
        return _object(value, depth + 1, free_form)
    return [_value(item, depth + 1, free_form) for item in value]
