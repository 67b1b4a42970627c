"""Find a Markdown text's sections, as character offsets in the unmodified text."""

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from teamlore.common.scope_paths import slug

BOM = "\ufeff"
LINE_END = re.compile(r"\r\n|\r|\n")
# The same as LINE_END, but backtracking cannot split CRLF into two line ends.
_BREAK = r"(?:\r\n|\r(?!\n)|\n)"
# An anchor gives a section a stable id. It is a line such as `<!-- @id: setup -->` under the
# heading, with at most one blank line between.
_ANCHOR = re.compile(
    rf"(?:[ \t]*{_BREAK})?[ \t]*<!--[ \t]*@id:[ \t]*(\S+?)[ \t]*-->[ \t]*(?:{_BREAK}|\Z)"
)
_PARSER = MarkdownIt("commonmark").disable("inline")
# A section of a deeper level, if it has no anchor, is part of its parent's passage.
_MAX_PASSAGE_LEVEL = 2


class Section(NamedTuple):
    """A heading and all under it. The numbers after `level` are offsets in the text."""

    # Its anchor, or else a name made from its heading.
    id: str
    is_anchored: bool
    heading: str
    level: int
    start: int
    heading_end: int
    # After the anchor, if there is one.
    body_start: int
    # Where its first child starts, or else where it ends.
    own_end: int
    # After its last child.
    end: int

    def hash_in(self, text: str) -> str:
        return hash_of(text[self.start : self.end])


class Passage(NamedTuple):
    """A unit of search: a section, with its subsections of level 3 or more that have no anchor."""

    id: str
    heading: str
    start: int
    text: str
    body: str


def hash_of(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


class _Heading(NamedTuple):
    text: str
    level: int
    start: int
    end: int


def parse(text: str) -> list[Section]:
    """List the text's sections in order. A child follows its parent."""
    headings = _headings(text)
    anchors = [_ANCHOR.match(text, heading.end) for heading in headings]
    taken_ids = {anchor[1] for anchor in anchors if anchor}
    name_counts: Counter[str] = Counter()
    sections = []
    for position, (heading, anchor) in enumerate(zip(headings, anchors, strict=True)):
        if anchor:
            section_id = anchor[1]
        else:
            name = slug(heading.text) or "section"
            # Numbers that earlier headings of this name took are not tried again.
            name_counts[name] += 1
            section_id = free_name(name, taken_ids, first_number=name_counts[name])
            taken_ids.add(section_id)
        is_last = position == len(headings) - 1
        section = Section(
            id=section_id,
            is_anchored=anchor is not None,
            heading=heading.text,
            level=heading.level,
            start=heading.start,
            heading_end=heading.end,
            body_start=anchor.end() if anchor else heading.end,
            own_end=len(text) if is_last else headings[position + 1].start,
            end=_end_with_children(text, headings, position),
        )
        sections.append(section)
    return sections


def _headings(text: str) -> list[_Heading]:
    text_start = len(BOM) if text.startswith(BOM) else 0
    line_starts = [text_start]
    line_starts += [line_end.end() for line_end in LINE_END.finditer(text)]
    line_starts.append(len(text))

    headings = []
    # The token after the one that opens a heading holds its words.
    for token, next_token in itertools.pairwise(_PARSER.parse(text[text_start:])):
        # `token.level` is the nesting depth. A heading in a list or a quotation opens no section.
        if token.type == "heading_open" and token.level == 0 and token.map:
            first_line, line_after = token.map
            heading = _Heading(
                text=" ".join(next_token.content.split()),
                level=int(token.tag.removeprefix("h")),
                start=line_starts[first_line],
                end=line_starts[line_after],
            )
            headings.append(heading)
    return headings


def _end_with_children(text: str, headings: list[_Heading], position: int) -> int:
    level = headings[position].level
    for later in range(position + 1, len(headings)):
        if headings[later].level <= level:
            return headings[later].start
    return len(text)


def free_name(wanted: str, taken: Collection[str], first_number: int = 1) -> str:
    """Return the first of `wanted`, `wanted-2`, `wanted-3` and so on that is not taken."""
    number = first_number
    name = wanted if number == 1 else f"{wanted}-{number}"
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def passages(text: str) -> Iterator[Passage]:
    """Cut the text into passages. A heading with no text under it is left out."""
    top_sections = [
        section
        for section in parse(text)
        if section.is_anchored or section.level <= _MAX_PASSAGE_LEVEL
    ]
    boundaries = [section.start for section in top_sections] + [len(text)]
    opening = text[: boundaries[0]].removeprefix(BOM).strip()
    if opening:
        # The text before the first heading has no id of its own, so it gets "_".
        yield Passage(id="_", heading="", start=0, text=opening, body=opening)
    for section, end in zip(top_sections, boundaries[1:], strict=True):
        body = text[section.body_start : end].strip()
        if body:
            whole = text[section.start : end].rstrip()
            yield Passage(section.id, section.heading, section.start, whole, body)


def field(text: str, name: str) -> str | None:
    """Read the first word of a line such as `**Status:** active`, in lower case."""
    # `^` only matches after LF, so CR is listed too.
    label = rf"(?:^|\r)[ \t*_-]*{name}[*_]*:[*_ \t]*"
    match = re.search(rf"{label}(?P<word>[^\s*]+)", text, re.IGNORECASE | re.MULTILINE)
    if match is None:
        return None
    return match["word"].rstrip("._,;").lower()
