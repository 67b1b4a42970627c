"""Find a leaked string in the forms in which it may be stored, and put a marker in its place."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

from teamlore.errors import InvalidRequest, LimitExceeded

MARKER = "[REDACTED:erased]"
# A shorter string would occur by chance.
MIN_CHARS = 8
MAX_CHARS = 10_000

_WORD = re.compile(r"[^\W_]+")


def checked(text: str) -> str:
    """Return the string without the white space around it. No error quotes it."""
    text = text.strip()
    if len(text) < MIN_CHARS:
        raise InvalidRequest(f"The string to erase needs at least {MIN_CHARS} characters.")
    if len(text) > MAX_CHARS:
        raise LimitExceeded(f"The string to erase is over the limit of {MAX_CHARS:,} characters.")
    return text


def fold(text: str) -> str:
    """Put a text in lower case, and keep each character at its position."""
    # These are the only two letters for which `lower` changes the length or looks at the context.
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def spellings(text: str) -> set[str]:
    """List the folded forms of a string: as it is, on one line, in JSON, in a URL and in a key."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    forms = [
        text,
        " ".join(text.split()),
        text.replace("\n", "\r\n"),
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(text)[1:-1],
        quote(text, safe=""),
        "-".join(_WORD.findall(text)),
    ]
    return {fold(form) for form in forms if len(form) >= MIN_CHARS}


def with_markers(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Replace these spans of a text. Spans that overlap share one marker."""
    pieces = []
    copied_to = 0
    for start, end in sorted(spans):
        if start >= copied_to:
            pieces += [text[copied_to:start], MARKER]
        copied_to = max(copied_to, end)
    pieces.append(text[copied_to:])
    return "".join(pieces)


def in_every_string(value: Any, change: Callable[[str], str]) -> Any:
    """Change each string of a JSON value, the keys of its objects too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [in_every_string(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): in_every_string(item, change) for key, item in value.items()}
    return value


class LeakedText:
    """The spellings of a string that is to be erased."""

    def __init__(self, folded_spellings: Iterable[str]) -> None:
        self.spellings = sorted(folded_spellings)

    def erase_from(self, text: str) -> str:
        folded = fold(text)
        spans = []
        for spelling in self.spellings:
            spans += _whole_spans(folded, spelling)
            if "…" in text:
                spans += _cut_spans(folded, spelling)
        return with_markers(text, spans) if spans else text


def _whole_spans(text: str, spelling: str) -> list[tuple[int, int]]:
    spans = []
    start = text.find(spelling)
    while start >= 0:
        spans.append((start, start + len(spelling)))
        start = text.find(spelling, start + 1)
    return spans


def _cut_spans(text: str, spelling: str) -> list[tuple[int, int]]:
    """Find what a summary left of the string where it cut a text, and put an ellipsis."""
    spans = []
    for cut in re.finditer(r" \[…\] |…", text):
        earliest = max(cut.start() - len(spelling), 0)
        for start in range(earliest, cut.start() - MIN_CHARS + 1):
            if spelling.startswith(text[start : cut.start()]):
                spans.append((start, cut.start()))
        latest = min(cut.end() + len(spelling), len(text))
        for end in range(cut.end() + MIN_CHARS, latest + 1):
            if spelling.endswith(text[cut.end() : end]):
                spans.append((cut.end(), end))
    return spans
