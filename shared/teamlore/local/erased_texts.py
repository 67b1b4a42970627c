"""Keep the strings that were erased from this machine out of what it sends to any gateway.

An agent's transcript still holds such a string, and another gateway has not heard of the erasure.
"""

import json
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from teamlore.common import erased_spellings, leaked_text
from teamlore.common.early_turns import early_id
from teamlore.common.erased_spellings import ErasedSpelling
from teamlore.common.home import erased_texts_path, write_private_json
from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest, first_line

# A marker in one of these would send a request astray, or have it refused.
_NAMING_FIELD = re.compile(
    r"""
    [sS]cope                      # scopeKey, fromScopeKey, scope_path
    | (?:^id|_id|Id|Key)s?$       # id, agent_id, excludeIds, workspaceKey
    | (?:_at|At)$                 # createdAt, expires_at
    | ^(?:role|namespace|forkOf|since|until|cursor)$
    """,
    re.VERBOSE,
)
# As a request's own arguments, these say what it is about. Within a record they are text.
_NAMING_ARGUMENTS = ("key", "name", "person", "leakedText")
# Any field within these is text, and so is its name.
_FREE_FORM_FIELDS = ("metadata", "meta")


def load() -> list[ErasedSpelling]:
    """List the erased strings. If that cannot be done, raise, so that nothing is sent."""
    path = erased_texts_path()
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return [ErasedSpelling(**fields) for fields in json.load(file)["spellings"]]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidRequest(
            f"Cannot read {path} ({first_line(error)}), which keeps erased strings from being "
            "sent. Restore it, or delete it and run `teamlore purge --text` for each again.",
            code="invalid_setting",
        ) from None


def add(spellings: Iterable[str]) -> None:
    """Record the folded spellings of a string, unless they are recorded already."""
    known = load()
    known += erased_spellings.new_among(spellings, known)
    write_private_json(erased_texts_path(), {"spellings": [erased._asdict() for erased in known]})


def erase_from(text: str) -> str:
    """Use this before a text is cut short, since a part of a string cannot be recognised."""
    try:
        return erased_spellings.erase_from(text, load())
    except InvalidRequest:
        # A reader would skip its line as damaged. The upload fails instead, and can be repeated.
        return text


def erase_from_request(body: JsonObject) -> JsonObject:
    """Put a marker in the place of each erased string, in a request's arguments or an MCP call."""
    if "jsonrpc" not in body:
        return erase_from_arguments(body, load())
    params = body.get("params", {})
    if "arguments" not in params:
        return body
    arguments = erase_from_arguments(params["arguments"], load())
    return body | {"params": params | {"arguments": arguments}}


def erase_from_arguments(arguments: JsonObject, known: Sequence[ErasedSpelling]) -> JsonObject:
    others = {name: value for name, value in arguments.items() if name not in _NAMING_ARGUMENTS}
    return arguments | _erase_from_fields(others, known)


def _erase_from_fields(fields: JsonObject, known: Sequence[ErasedSpelling]) -> JsonObject:
    erased = {}
    for name, value in fields.items():
        if _NAMING_FIELD.search(name):
            erased[name] = value
        elif name in _FREE_FORM_FIELDS:
            erase = partial(erased_spellings.erase_from, known=known)
            erased[name] = leaked_text.in_every_string(value, erase)
        else:
            erased[name] = _erase_from_value(value, known)
    if _is_early_turn(fields):
        # The gateway matches the transcript's copy to this turn by a hash of the text that it gets.
        erased["id"] = early_id(erased["role"], erased["content"])
    return erased


def _erase_from_value(value: Any, known: Sequence[ErasedSpelling]) -> Any:
    if isinstance(value, str):
        return erased_spellings.erase_from(value, known)
    if isinstance(value, list | tuple):
        return [_erase_from_value(item, known) for item in value]
    if isinstance(value, dict):
        return _erase_from_fields(value, known)
    return value


def _is_early_turn(fields: JsonObject) -> bool:
    role = fields.get("role")
    content = fields.get("content")
    if not isinstance(role, str) or not isinstance(content, str):
        return False
    return fields.get("id") == early_id(role, content)
