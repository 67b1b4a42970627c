"""Small text helpers that the client and the server share."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datetime import datetime

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Not compiled here, because every hook imports this module.
_TERMINAL_CODES = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor movements.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Window titles and links.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # Control characters, except tab and line feed.
    r"|[\u202a-\u202e\u2066-\u2069]"  # Changes of the direction of writing.
)
# `shorten` cuts at a space only if it keeps more than this share of the limit.
_MIN_SHARE_KEPT = 0.7
# `one_line` reads at most this many times its limit, so that it stays fast on a huge text.
ONE_LINE_READ_FACTOR = 20
_SECONDS_BY_UNIT = {"day": 86_400, "hour": 3_600, "minute": 60}


def storable(text: str) -> str:
    """Drop NUL, which PostgreSQL refuses, and replace lone surrogates, which UTF-8 refuses."""
    if not _UNSTORABLE.search(text):
        return text
    # A round trip through UTF-16 joins each surrogate pair, and replaces lone surrogates.
    utf16 = text.replace("\x00", "").encode("utf-16", "surrogatepass")
    return utf16.decode("utf-16", "replace")


def printable(text: str) -> str:
    """Drop escape sequences and control characters, so that stored text cannot drive a terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_TERMINAL_CODES, "", text)


def shorten(text: str, limit: int) -> str:
    """Cut to at most `limit` characters, at a word boundary if one is near."""
    if len(text) <= limit:
        return text
    # Leave one character for the ellipsis.
    head = text[: max(limit - 1, 0)]
    last_space = head.rfind(" ")
    if last_space > limit * _MIN_SHARE_KEPT:
        head = head[:last_space]
    shortened = head.rstrip(" ,;:") + "…"
    # With a limit of 0, even the ellipsis is too long.
    return shortened[:limit]


def excerpt(text: str, limit: int) -> str:
    """Cut the middle out, since a long message makes its point at its start or its end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} […] {text[-half:]}"


def one_line(text: str, limit: int) -> str:
    """Make one printable line of at most `limit` characters."""
    words = printable(text[: limit * ONE_LINE_READ_FACTOR]).split()
    return shorten(" ".join(words), limit)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Put a count before its noun, as in "1 file" and "1,200 files"."""
    if count == 1:
        return f"1 {singular}"
    noun = plural or f"{singular}s"
    return f"{count:,} {noun}"


def duration(seconds: float) -> str:
    """Name a length of time in its largest whole unit, as in "3 hours"."""
    for unit, size in _SECONDS_BY_UNIT.items():
        if seconds >= size:
            return counted(int(seconds // size), unit)
    return counted(max(int(seconds), 0), "second")


def ago(then: "datetime", now: "datetime") -> str:
    seconds = (now - then).total_seconds()
    return f"{duration(seconds)} ago" if seconds >= 60 else "just now"


def difference(old: str, new: str) -> str:
    """Show the changed lines, marked - and +, with a line of context."""
    # Imported here, because hooks import this module and must start quickly.
    import difflib

    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))
    without_file_names = lines[2:]
    return "\n".join(line for line in without_file_names if not line.startswith("@@"))
