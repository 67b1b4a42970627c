"""Take a chat message apart into lines and sentences, leaving out code and quotations."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from teamlore.common.text import printable

# A message can be a pasted log of 1 MiB. People make their point at its start or its end.
_EDGE_CHARS = 8_000

_FENCE = re.compile(r"\s*(```|~~~)")
_HEADING = re.compile(r"#{1,6}\s+(.*)|\*\*([^*]+)\*\*:?$")
_ITEM = re.compile(r"(?:[-*+•]\s+|(?:\*\*)?\d{1,2}[.)]\s+)(.*)")
_NOT_PROSE = re.compile(r"[>|]|[-=*_─━ ]{3,}$")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_DECORATION = re.compile(r"(`[^`]*`)|\*\*|[\U0001f300-\U0001faff\u2600-\u27bf\u2b50\ufe0f]")
_SENTENCE_END = re.compile(
    r"[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)(?<!\.\.)\s+|[。！？]"
)
_WORD = re.compile(r"\w{3,}")
_GLUE = frozenset(
    "the and for that this with from are was were has have had you your our its into will "
    "would should can could then than now all any also still need needs".split()
)


class Line(NamedTuple):
    kind: Literal["heading", "item", "text"]
    text: str
    indent: int = 0

    @property
    def leads_on(self) -> bool:
        return self.kind == "heading" or (self.kind == "text" and self.text.endswith(":"))


class Passage(NamedTuple):
    """A line, and the list that it introduces if it does."""

    lead: Line
    items: list[Line]

    def joined(self) -> str:
        if not self.items:
            return self.lead.text
        text = self.lead.text.rstrip(":") + ":"
        for item in self.items:
            text += (" " if text.endswith(":") else "; ") + item.text.rstrip(".;")
        return text


def phrase(expression: str) -> re.Pattern[str]:
    """A pattern for English wording, blind to case and to the kind of apostrophe."""
    return re.compile(expression.replace("'", "['’]"), re.IGNORECASE)


def lines_of(message: str) -> list[Line]:
    if len(message) > 2 * _EDGE_CHARS:
        message = f"{message[:_EDGE_CHARS]}\n{message[-_EDGE_CHARS:]}"
    lines = []
    fence = None
    for raw in printable(message).splitlines():
        marker = _FENCE.match(raw)
        if marker and raw.count(marker[1]) == 1 and fence in (None, marker[1]):
            fence = None if fence else marker[1]
        elif not fence and (line := _parse(raw)):
            lines.append(line)
    return lines


def passages_of(lines: Iterable[Line]) -> list[Passage]:
    passages: list[Passage] = []
    for line in lines:
        last = passages[-1] if passages else None
        if last and line.kind == "item" and last.lead.leads_on:
            last.items.append(line)
        elif last and line.kind == "text" and last.lead.kind == "heading" and not last.items:
            passages[-1] = Passage(Line("text", f"{last.lead.text.rstrip(':')}: {line.text}"), [])
        else:
            passages.append(Passage(line, []))
    return passages


def sentences(text: str) -> list[str]:
    found: list[str] = []
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        piece = text[start:end].strip()
        # A full stop inside `code` or "a quotation" ends nothing.
        if found and (found[-1].count("`") % 2 or found[-1].count('"') % 2):
            found[-1] = f"{found[-1]} {piece}".rstrip()
        elif piece:
            found.append(piece)
    return found


def sentences_of(lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        yield from sentences(line.text)


def is_question(sentence: str) -> bool:
    return sentence.rstrip(") *").endswith(("?", "？"))


def content_words(text: str) -> set[str]:
    """Crudely stemmed, which is enough to match `add retries` with `added retry`."""
    return {
        re.sub(r"(?:ing|ied|ies|ed|es|[sey])$", "", word) or word
        for word in _WORD.findall(text.lower())
        if word not in _GLUE
    }


def share_covered(text: str, by: str) -> float:
    words = content_words(text)
    return len(words & content_words(by)) / len(words) if words else 0


def _parse(raw: str) -> Line | None:
    text = raw.strip()
    if not text or _NOT_PROSE.match(text):
        return None
    kind: Literal["heading", "item", "text"] = "text"
    if item := _ITEM.match(text):
        kind, text = "item", item[1]
    elif heading := _HEADING.match(text):
        kind, text = "heading", heading[1] or heading[2]
    text = _DECORATION.sub(lambda match: match[1] or "", _LINK.sub(r"\1", text))
    text = " ".join(text.split())
    return Line(kind, text, len(raw) - len(raw.lstrip())) if text else None
