"""Find a Markdown text's sections, by their offsets in the text as it is."""

import hashlib
import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from teamlore.common.scope_paths import slug

BOM = "\ufeff"
LINE_END = re.compile(r"\r\n|\r|\n")
_BREAK = r"(?:\r\n|\r(?!\n)|\n)"
_ANCHOR = re.compile(
    rf"(?:[ \t]*{_BREAK})?[ \t]*<!--[ \t]*@id:[ \t]*(\S+?)[ \t]*-->[ \t]*(?:{_BREAK}|\Z)"
)
_PARSER = MarkdownIt("commonmark").disable("inline")


class Section(NamedTuple):
    # Its anchor, or else one made from its heading.
    id: str
    is_anchored: bool
    heading: str
    level: int
    start: int
    heading_end: int
    # After the anchor.
    body_start: int
    # At its first child.
    own_end: int
    end: int

    def hash_in(self, text: str) -> str:
        return hash_of(text[self.start : self.end])


class Passage(NamedTuple):
    """A section, with those of its children that are too slight to stand alone."""

    id: str
    heading: str
    start: int
    text: str
    body: str


def hash_of(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def parse(text: str) -> list[Section]:
    first = len(BOM) * text.startswith(BOM)
    lines = [first, *(found.end() for found in LINE_END.finditer(text)), len(text)]
    headings = [
        (
            int(token.tag[1]),
            " ".join(words.content.split()),
            lines[token.map[0]],
            lines[token.map[1]],
        )
        for token, words in itertools.pairwise(_PARSER.parse(text[first:]))
        # One inside a list or a quotation opens no section.
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    anchors = [_ANCHOR.match(text, after) for *_, after in headings]
    taken, sections = {each[1] for each in anchors if each}, []
    for place, (level, heading, start, after) in enumerate(headings):
        later, anchor = range(place + 1, len(headings)), anchors[place]
        name = anchor[1] if anchor else free_name(slug(heading) or "section", taken)
        taken.add(name)
        own_end = headings[later[0]][2] if later else len(text)
        end = next((headings[n][2] for n in later if headings[n][0] <= level), len(text))
        body = anchor.end() if anchor else after
        sections.append(
            Section(name, bool(anchor), heading, level, start, after, body, own_end, end)
        )
    return sections


def free_name(name: str, taken: Collection[str]) -> str:
    choices = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in choices if each not in taken)


def passages(text: str) -> Iterator[Passage]:
    """Those that say something beyond their heading."""
    leading = [each for each in parse(text) if each.is_anchored or each.level <= 2]
    starts = [*(each.start for each in leading), len(text)]
    if opening := text[: starts[0]].removeprefix(BOM).strip():
        yield Passage("_", "", 0, opening, opening)
    for section, end in zip(leading, starts[1:], strict=True):
        if body := text[section.body_start : end].strip():
            yield Passage(
                section.id, section.heading, section.start, text[section.start : end].rstrip(), body
            )


def field(text: str, name: str) -> str | None:
    """The value of a line such as `**Status:** active`."""
    found = re.search(rf"(?im)(?:^|\r)[ \t*_-]*{name}[*_]*:[*_ \t]*([^\s*]+)", text)
    return found[1].rstrip("._,;").lower() if found else None
