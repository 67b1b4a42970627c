"""Find secrets and `<private>` spans in text, and replace them with `[REDACTED:<kind>]`.

The rules use only the standard library and run in linear time, because every captured turn passes
through them on the laptop and again in the gateway. Redacting twice changes nothing.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from teamlore.common.secret_rules import RULES, SECRET_NAME, Rule, is_literal

MARKER = "[REDACTED:"
# The result for a text of up to this length is cached.
_MAX_CACHED_CHARS = 12

_HINTS = frozenset(chain.from_iterable(rule.hints for rule in RULES))
_SECRET_FIELD = re.compile(rf"{SECRET_NAME}$|^authorization$", re.IGNORECASE)
_PRIVATE_TAG = re.compile(r"<(?P<closing>/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)
_QUOTES = ('"', "'", "`")
_TRAILING_PUNCTUATION = ".,;)}\\"


class Span(NamedTuple):
    kind: str
    start: int
    end: int


def redact(text: str) -> str:
    if len(text) <= _MAX_CACHED_CHARS:
        # Short texts such as roles and field names repeat in every event, so cache them.
        return _redact_cached(text)
    return _redact_uncached(text)


def redact_field(name: str, value: str) -> str:
    """Redact a value in a JSON object, where the field's name may be the only clue."""
    if _SECRET_FIELD.search(name) and is_literal(value):
        return f"{MARKER}secret]"
    return redact(value)


def find(text: str) -> list[Span]:
    """List what `redact` would replace. Spans may overlap, and the more specific kind is first."""
    spans = list(_private_spans(text))
    for rule in _rules_for(text):
        spans += _secret_spans(rule, text)
    return spans


@lru_cache(maxsize=1_024)
def _redact_cached(text: str) -> str:
    return _redact_uncached(text)


def _redact_uncached(text: str) -> str:
    if "<private" in text.lower():
        text = _replace_spans(text, _private_spans(text))
    for rule in _rules_for(text):
        text = _replace_spans(text, _secret_spans(rule, text))
    return text


def _rules_for(text: str) -> list[Rule]:
    """List the rules whose hint substrings occur in the text. For most texts there are none."""
    lowered = text.lower()
    hints = {hint for hint in _HINTS if hint in lowered}
    if not hints:
        return []
    return [rule for rule in RULES if hints.intersection(rule.hints)]


def _replace_spans(text: str, spans: Iterable[Span]) -> str:
    pieces = []
    copied_to = 0
    for span in spans:
        pieces.append(text[copied_to : span.start])
        pieces.append(f"{MARKER}{span.kind}]")
        copied_to = span.end
    pieces.append(text[copied_to:])
    return "".join(pieces)


def _private_spans(text: str) -> Iterator[Span]:
    """Find the outermost `<private>` spans. One that is never closed runs to the end."""
    start = 0
    depth = 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag["closing"]:
            if depth == 0:
                start = tag.start()
            depth += 1
        elif depth > 0:
            depth -= 1
            if depth == 0:
                yield Span("private", start, tag.end())
    if depth > 0:
        yield Span("private", start, len(text))


def _secret_spans(rule: Rule, text: str) -> Iterator[Span]:
    pattern = re.compile(rule.pattern)
    position = 0
    while match := pattern.search(text, position):
        start, end = _value_span(match)
        if rule.confirm(match, text[start:end]):
            yield Span(rule.kind, start, end)
            position = end
        else:
            # Search the rejected value too, since it may itself contain `token=...`.
            position = max(start, match.start() + 1)


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    """Locate the matched value without its quotes, or without the punctuation after it."""
    start, end = match.span("secret")
    value = match["secret"]
    if value.startswith(_QUOTES):
        return start + 1, end - 1
    bare_value = value.rstrip(_TRAILING_PUNCTUATION)
    if bare_value:
        return start, start + len(bare_value)
    return start, end
