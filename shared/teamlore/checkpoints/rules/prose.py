"""Split a chat message into lines and sentences, leaving out code and quotations."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from teamlore.common.text import printable

# Only this much of each end of a message is read, since it can be a pasted log of 1 MiB.
_EDGE_CHARS = 8_000
MAX_READ_CHARS = 2 * _EDGE_CHARS

# Example: "```python"
_FENCE = re.compile(r"\s*(?P<marker>```|~~~)")
# Examples: "## Next steps", "**Next steps**:"
_HEADING = re.compile(r"#{1,6}\s+(?P<title>.*)|\*\*(?P<bold_title>[^*]+)\*\*:?$")
# Examples: "- Add a metric", "2. Tell support"
_ITEM = re.compile(r"(?:[-*+•]\s+|(?:\*\*)?\d{1,2}[.)]\s+)(?P<text>.*)")
# A quotation, a table's row or a ruler. Examples: "> You said", "| a | b |", "---"
_NOT_PROSE = re.compile(r"[>|]|[-=*_─━ ]{3,}$")
# Example: "[the guide](docs/guide.md)"
_LINK = re.compile(r"\[(?P<label>[^\[\]]{1,200})\]\([^()\s]{1,500}\)")
# Bold marks and emoji. Inline code is matched too, so that it can be left as it is.
_DECORATION = re.compile(r"(?P<code>`[^`]*`)|\*\*|[\U0001f300-\U0001faff\u2600-\u27bf\u2b50\ufe0f]")
# A stop and a space, except after an abbreviation or an ellipsis. A CJK stop needs no space.
_SENTENCE_END = re.compile(
    r"[.!?。！？]"
    r"(?:(?<=[。！？])|(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)(?<!\.\.)\s+)"
)
_LINE_ENDS = (".", "!", "?", ":", ",", ";", "…", "。", "！", "？")
_WORD = re.compile(r"\w{3,}")
_WORD_ENDING = re.compile(r"(?:ing|ied|ies|ed|es|[sey])$")
_STOP_WORDS = frozenset(
    "the and for that this with from are was were has have had you your our its into will "
    "would should can could then than now all any also still need needs".split()
)

LineKind = Literal["heading", "item", "text"]
# What comes right before a line: a line of prose, an empty line, or code or a quotation.
Predecessor = Literal["line", "gap", "block"]


class Line(NamedTuple):
    """A line of prose, without its Markdown."""

    kind: LineKind
    text: str
    indent: int = 0
    follows: Predecessor = "line"
    # What marks a heading or an item, such as "##", "-" or "2.".
    marker: str = ""

    @property
    def can_introduce_a_list(self) -> bool:
        if self.kind == "heading":
            return True
        return self.kind == "text" and self.text.endswith(":")


class Passage(NamedTuple):
    """A line, and the items of the list that it introduces, if any."""

    lead: Line
    items: list[Line]

    @property
    def lines(self) -> list[Line]:
        return [self.lead, *self.items]

    @property
    def is_bare_heading(self) -> bool:
        return self.lead.kind == "heading" and not self.items


def phrase(expression: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and accepts both straight and curly apostrophes."""
    return re.compile(expression.replace("'", "['’]"), re.IGNORECASE)


def lines_of(message: str) -> list[Line]:
    """Split a message into lines of prose. The middle of a very long message is skipped."""
    if len(message) > MAX_READ_CHARS:
        message = f"{message[:_EDGE_CHARS]}\n{message[-_EDGE_CHARS:]}"
    lines = []
    open_fence = None
    follows: Predecessor = "gap"
    for raw_line in printable(message).splitlines():
        fence = _fence_marker(raw_line)
        if open_fence:
            if fence == open_fence:
                open_fence = None
        elif fence:
            open_fence = fence
            follows = "block"
        elif line := _parse_line(raw_line):
            lines.append(line._replace(follows=follows))
            follows = "line"
        elif raw_line.strip():
            follows = "block"
        elif follows == "line":
            follows = "gap"
    return lines


def _fence_marker(raw_line: str) -> str | None:
    """Return the marker if the line opens or closes a code block. Two markers mean inline code."""
    fence = _FENCE.match(raw_line)
    if fence and raw_line.count(fence["marker"]) == 1:
        return fence["marker"]
    return None


def _parse_line(raw_line: str) -> Line | None:
    text = raw_line.strip()
    if not text or _NOT_PROSE.match(text):
        return None
    kind: LineKind = "text"
    first_word = text.split()[0].removeprefix("**")
    if item := _ITEM.match(text):
        kind = "item"
        text = item["text"]
    elif heading := _HEADING.match(text):
        kind = "heading"
        text = heading["title"] or heading["bold_title"]

    if "](" in text:
        text = _LINK.sub(r"\g<label>", text)
    if "**" in text or not text.isascii():
        text = _DECORATION.sub(lambda match: match["code"] or "", text)
    text = " ".join(text.split())
    if not text:
        return None
    indent = len(raw_line) - len(raw_line.lstrip())
    return Line(kind, text, indent, marker="" if kind == "text" else first_word)


def passages_of(lines: Iterable[Line]) -> list[Passage]:
    """Put each list under the line that introduces it, and join a heading to the text below it."""
    passages: list[Passage] = []
    for line in lines:
        last = passages[-1] if passages else None
        if last and line.kind == "item" and last.lead.can_introduce_a_list:
            last.items.append(line)
        elif last and line.kind == "text" and last.is_bare_heading:
            heading = last.lead.text.rstrip(":")
            passages[-1] = Passage(Line("text", f"{heading}: {line.text}"), [])
        else:
            passages.append(Passage(line, []))
    return passages


def list_on_one_line(lead: str, items: Iterable[Line]) -> str:
    """Write a list as "Changes: a new key; a backfill"."""
    text = lead.rstrip(":") + ":"
    for item in items:
        separator = " " if text.endswith(":") else "; "
        text += separator + item.text.rstrip(".;")
    return text


def sentences(text: str) -> list[str]:
    """Split a line into sentences. A full stop inside `code` or "a quotation" ends nothing."""
    if not _SENTENCE_END.search(text):
        return [text.strip()] if text.strip() else []
    result: list[str] = []
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        piece = text[start:end].strip()
        if result and _has_open_quote(result[-1]):
            result[-1] = f"{result[-1]} {piece}".rstrip()
        elif piece:
            result.append(piece)
    return result


def _has_open_quote(text: str) -> bool:
    return text.count("`") % 2 == 1 or text.count('"') % 2 == 1


def sentences_of(lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        yield from sentences(line.text)


def with_stop(line: str) -> str:
    """End a line so that another can follow it."""
    return line if line.rstrip('")').endswith(_LINE_ENDS) else f"{line}."


def is_question(sentence: str) -> bool:
    return sentence.rstrip(") *").endswith(("?", "？"))


def share_covered(text: str, by: str) -> float:
    """Return the share of a text's words, from 0 to 1, that another text has too."""
    words = _content_words(text)
    if not words:
        return 0
    return len(words & _content_words(by)) / len(words)


def _content_words(text: str) -> set[str]:
    """Stem a text's words crudely, which is enough to match `add retries` with `added retry`."""
    stems = set()
    for word in _WORD.findall(text.lower()):
        if word not in _STOP_WORDS:
            stem = _WORD_ENDING.sub("", word)
            stems.add(stem or word)
    return stems
