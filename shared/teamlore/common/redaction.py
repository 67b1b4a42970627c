"""Find secrets and `<private>` spans in text, and replace them with `[REDACTED:<kind>]`.

The rules use only the standard library and run in linear time, because every captured turn passes
through them on the laptop and again in the gateway. Redacting twice changes nothing.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from teamlore.common.secret_labels import SECRET_NAME
from teamlore.common.secret_rules import PRIVATE_KEY, RULES, Rule
from teamlore.common.secret_values import is_literal

MARKER = "[REDACTED:"
CUT_NOTE = "\n[… shortened by teamlore …]\n"
# A cut may leave part of a secret, which no rule knows. So this much beside a cut is dropped.
_CUT_MARGIN_CHARS = 16_384
# The result for a text of up to this length is cached.
_MAX_CACHED_CHARS = 12
# A limit keeps the time linear, whatever the text.
_MAX_PASSES = 4

# Signs and letters, rarest first. A text without one of them has none of the hints that hold it.
_TELLING_CHARACTERS = "_=/ -.zqjxkw"
# Compiled on first use, as the rules are.
_SECRET_FIELD = rf"(?i){SECRET_NAME}$|^authorization$"
# A tag that closes itself, as `<private />` does, holds nothing.
_PRIVATE_TAG = r"(?i)<(?P<closing>/?)private(?:\s[^<>]{0,200})?(?<!/)>"
# A component in JSX, with a property or with another element inside.
_PRIVATE_COMPONENT = r"<Private(?:\s+\w+=|>\s*(?:<[A-Z]|\{))"
# The same, or a type as in `List<Private>`, or a mention in the middle of a line.
_PRIVATE_IN_CODE = rf"{_PRIVATE_COMPONENT}|(?<=[\w:])<Private>|(?<=[^\n])<Private>(?!\w)"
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


def redact_edges(text: str, edge_chars: int) -> str:
    """Redact a text of which the caller keeps at most `edge_chars` at each end.

    The middle of a much longer text is not worked on, and `CUT_NOTE` stands in its place.
    """
    # One margin is dropped, and the other makes up for secrets that are longer than their markers.
    window = edge_chars + 2 * _CUT_MARGIN_CHARS
    if len(text) > 2 * window:
        # These can be of any length, so they are looked for in the whole text, which is quick.
        text = _replace_spans(text, _private_spans(text))
        text = _replace_spans(text, _secret_spans(PRIVATE_KEY, text))
    if len(text) <= 2 * window:
        return redact(text)
    start = redact(text[:window])[:-_CUT_MARGIN_CHARS]
    end = redact(text[-window:])[_CUT_MARGIN_CHARS:]
    return start + CUT_NOTE + end


def redact_field(name: str, value: str) -> str:
    """Redact a value in a JSON object, where the field's name may be the only clue."""
    if re.search(_SECRET_FIELD, name) and is_literal(value):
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
    # A marker can bring an option within reach of its command, and so reveal another secret.
    for _ in range(_MAX_PASSES):
        redacted = _redact_once(text)
        if redacted == text:
            break
        text = redacted
    return text


def _redact_once(text: str) -> str:
    if "<private" in text.lower():
        text = _replace_spans(text, _private_spans(text))
    for rule in _rules_for(text):
        text = _replace_spans(text, _secret_spans(rule, text))
    return text


def _rules_for(text: str) -> list[Rule]:
    """List the rules whose hint substrings occur in the text. For most texts there are none."""
    lowered = text.lower()
    hints: set[str] = set()
    for character, its_hints in _hints_by_character().items():
        if character in lowered:
            hints.update(filter(lowered.__contains__, its_hints))
    if not hints:
        return []
    return [rule for rule in RULES if hints.intersection(rule.hints)]


@cache
def _hints_by_character() -> dict[str, set[str]]:
    """Group the rules' hints by a character that each has."""
    groups: dict[str, set[str]] = {}
    for hint in chain.from_iterable(rule.hints for rule in RULES):
        character = next((each for each in _TELLING_CHARACTERS if each in hint), max(hint))
        groups.setdefault(character, set()).add(hint)
    return groups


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
    for tag in _private_tags(text):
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


def _private_tags(text: str) -> Iterator[re.Match[str]]:
    """Find the tags that mark a span, and leave out a type or a component called `Private`."""
    tags = re.finditer(_PRIVATE_TAG, text)
    for tag, next_tag in pairwise(chain(tags, [None])):
        assert tag, "only the last of all is None"
        pattern = _PRIVATE_COMPONENT if _is_closed_by(tag, next_tag) else _PRIVATE_IN_CODE
        if not re.compile(pattern).match(text, tag.start()):
            yield tag


def _is_closed_by(tag: re.Match[str], next_tag: re.Match[str] | None) -> bool:
    if next_tag is None or not next_tag["closing"]:
        return False
    # A marker stands where another span opened, so a second redaction decides as the first did.
    return f"{MARKER}private]" not in tag.string[tag.end() : next_tag.start()]


def _secret_spans(rule: Rule, text: str) -> Iterator[Span]:
    if rule.within is None:
        yield from _secret_spans_between(rule, text, 0, len(text))
        return
    for part in re.finditer(rule.within, text):
        yield from _secret_spans_between(rule, text, part.start(), part.end())


def _secret_spans_between(rule: Rule, text: str, position: int, limit: int) -> Iterator[Span]:
    pattern = re.compile(rule.pattern)
    while match := pattern.search(text, position, limit):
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
