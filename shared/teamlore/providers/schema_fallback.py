"""Simpler forms of a response schema, for a provider that refuses it as it is."""

import time
from typing import Any, NamedTuple

from teamlore.common.json_types import JsonObject
from teamlore.logs import log
from teamlore.spend.catalog import Model

_BOUNDS = ("maxLength", "maxItems", "minimum")
# A refusal may have had another cause, so the whole schema gets another chance after this long.
_REMEMBERED_SECONDS = 3_600


class Form(NamedTuple):
    """One way to ask for an answer's shape."""

    name: str
    response_format: JsonObject | None


class _Fallback(NamedTuple):
    form_name: str
    # By the monotonic clock.
    until: float


# By provider, model and schema name.
_fallbacks: dict[tuple[str, str, str], _Fallback] = {}


def forms_to_try(model: Model, response_format: JsonObject) -> list[Form]:
    """List the forms from strictest to loosest, without those that were refused lately."""
    forms = [Form("whole", response_format)]
    unbounded = _without_bounds(response_format)
    if unbounded != response_format:
        forms.append(Form("without bounds", unbounded))
    forms.append(Form("none", None))

    fallback = _fallbacks.get(_key(model, response_format))
    if fallback is None or time.monotonic() > fallback.until:
        return forms
    names = [form.name for form in forms]
    return forms[names.index(fallback.form_name) :]


def remember(model: Model, response_format: JsonObject, accepted: Form) -> None:
    """Start with this form for a while, since the stricter ones were refused."""
    key = _key(model, response_format)
    _fallbacks[key] = _Fallback(accepted.name, time.monotonic() + _REMEMBERED_SECONDS)
    schema_name = response_format["json_schema"]["name"]
    log.warning("schema_refused", model=model.name, schema=schema_name, sending=accepted.name)


def _key(model: Model, response_format: JsonObject) -> tuple[str, str, str]:
    return (model.provider, model.name, response_format["json_schema"]["name"])


def _without_bounds(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_bounds(part) for key, part in value.items() if key not in _BOUNDS}
