"""Refuse arguments that are too large, before any work is spent on redacting them."""

from collections.abc import Mapping

from teamlore.common import limits
from teamlore.common.protocol import body_too_large
from teamlore.common.sanitize import too_deep
from teamlore.common.text import one_line, storable
from teamlore.errors import LimitExceeded

_MAX_PATH_CHARS = 120


def check_sizes(arguments: Mapping[str, object]) -> None:
    """Check the limits that hold for every operation: one text, all texts together, and depth."""
    if _text_bytes(arguments, path=()) > limits.BODY_BYTES:
        raise body_too_large()


def _text_bytes(value: object, path: tuple[object, ...]) -> int:
    """Add up the sizes of the texts in a value. `path` leads to it, as in ("events", 0)."""
    if isinstance(value, str):
        return _checked_size(value, path)
    if not isinstance(value, Mapping | list | tuple):
        return 0
    if len(path) >= limits.JSON_DEPTH:
        raise too_deep()
    if isinstance(value, Mapping):
        names = sum(_checked_size(str(name), path) for name in value)
        return names + sum(_text_bytes(item, (*path, name)) for name, item in value.items())
    return sum(_text_bytes(item, (*path, position)) for position, item in enumerate(value))


def _checked_size(text: str, path: tuple[object, ...]) -> int:
    # One character past the limit is enough to tell, so a huge text is not copied.
    size = len(text[: limits.TEXT_BYTES + 1].encode(errors="replace"))
    if size > limits.TEXT_BYTES:
        argument = one_line(storable(".".join(map(str, path))), _MAX_PATH_CHARS) or "An argument"
        raise LimitExceeded(f"{argument}: It is over the limit of 1 MiB for one text.")
    return size
