"""Change a JSON configuration file, and keep its indentation and all its other settings."""

import json
import re
from collections.abc import Callable
from typing import Any

from teamlore.common.json_types import JsonObject
from teamlore_cli.setup.edits import TextEdit, UnusableFile

_INDENT_OF_A_KEY = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_DEFAULT_INDENT = "  "


def json_edit(change: Callable[[JsonObject], None]) -> TextEdit:
    """Make an edit of a file's text from a function that changes its settings in place."""

    def edit(text: str | None) -> str | None:
        # Parsed twice, so that `original` is not affected by the change.
        original = _parse(text)
        settings = _parse(text)
        change(settings)
        if _is_unchanged(original, settings):
            return text
        if not settings:
            # Nothing is left, so the file is deleted.
            return None
        return _format_like(text or "", settings)

    return edit


def object_in(parent: JsonObject, name: str) -> JsonObject:
    """Return the member with this name, or a new empty object."""
    value = parent.get(name, {})
    if not isinstance(value, dict):
        raise UnusableFile(f'its "{name}" is not an object')
    return value


def list_in(parent: JsonObject, name: str) -> list[Any]:
    """Return the member with this name, or a new empty list."""
    value = parent.get(name, [])
    if not isinstance(value, list):
        raise UnusableFile(f'its "{name}" is not a list')
    return value


def set_or_remove(parent: JsonObject, name: str, value: object) -> None:
    """Set a member, or remove it if the value is empty."""
    if value:
        parent[name] = value
    else:
        parent.pop(name, None)


def _is_unchanged(original: JsonObject, settings: JsonObject) -> bool:
    # Losing a member that was empty already, such as `"hooks": {}`, is no reason to write a file.
    significant = {name: value for name, value in original.items() if value or name in settings}
    return settings == significant


def _format_like(original_text: str, settings: JsonObject) -> str:
    first_indent = _INDENT_OF_A_KEY.search(original_text)
    indent = first_indent[0] if first_indent else _DEFAULT_INDENT
    text = json.dumps(settings, indent=indent, ensure_ascii=False)
    if not original_text or original_text.endswith("\n"):
        text += "\n"
    return text


def _parse(text: str | None) -> JsonObject:
    if text is None or not text.strip():
        return {}
    try:
        settings = json.loads(text.strip(), object_pairs_hook=_refuse_repeated_keys)
    except (ValueError, RecursionError) as error:
        if _stopped_at_comment(error):
            raise UnusableFile("it has a comment, which writing it back would lose") from None
        raise UnusableFile(f"it is not JSON ({error})") from None
    if not isinstance(settings, dict):
        raise UnusableFile("it is not a JSON object")
    return settings


def _stopped_at_comment(error: Exception) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.doc.startswith(("//", "/*"), error.pos)


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise UnusableFile("it repeats a key, and writing it back would lose one of the two")
    return members
