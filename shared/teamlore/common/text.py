"""Small text helpers that the client and the server share."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datetime import datetime

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def storable(text: str) -> str:
    """Drop NUL, which PostgreSQL refuses, and replace lone surrogates, which UTF-8 refuses."""
    if not _UNSTORABLE.search(text):
        return text
    halves = text.replace("\x00", "").encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def printable(text: str) -> str:
    """Drop escape sequences and control characters, so that stored text cannot drive a terminal."""
    return _TERMINAL_CODES.sub("", text)


def shorten(text: str, limit: int) -> str:
    """Cut to at most `limit` characters, at a word if one is near."""
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    last_space = head.rfind(" ")
    if last_space > limit * 0.7:
        head = head[:last_space]
    return (head.rstrip(" ,;:") + "…")[:limit]


def excerpt(text: str, limit: int) -> str:
    """Cut the middle out, since a long message makes its point at its start or its end."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def one_line(text: str, limit: int) -> str:
    return shorten(" ".join(printable(text[: limit * 20]).split()), limit)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return counted(int(seconds // size), unit)
    return counted(max(int(seconds), 0), "second")


def ago(then: "datetime", now: "datetime") -> str:
    seconds = (now - then).total_seconds()
    return f"{duration(seconds)} ago" if seconds >= 60 else "just now"


def difference(old: str, new: str) -> str:
    """Changed lines, marked - and +, with a line of context."""
    import difflib

    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm="")
    return "\n".join(line for line in [*lines][2:] if not line.startswith("@@"))
