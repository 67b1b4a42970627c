"""Find the citations in a briefing and in an answer of `recall`, so that a page can link them.

Stored text can imitate a citation. That is harmless, since each leads only to this repo's records.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from teamlore.common.json_types import JsonObject

# Each pattern's group `cited` is the text of the link. A name is cut at 100 characters.
_LEAD = re.compile(r"cites turn n of session (?P<cited>.{1,100})\. These are records")
_SESSION_AT_END = re.compile(r"\((?P<cited>[^()]{1,100})\)$")
_OWN_TURN = re.compile(r"\[(?P<cited>#\d+)\]")
_ITS_TURN = re.compile(r"\[its (?P<cited>#\d+)\]")
_WHOLE_REFERENCES = (
    re.compile(r"\[(?P<cited>(?!its #)[^\[\]]{1,100} #\d+|E\d+)\]"),
    re.compile(r"\d{4}-\d\d-\d\d, (?P<cited>[^,]{1,100} #\d+), key "),
    re.compile(r", (?P<cited>key .{1,200})\)$"),
)
_QUOTE = re.compile(
    r"""
    (?P<reference> memory[ ].{1,200}?(?=[ ]\() | commit[ ][0-9a-f]+ | .{1,200}?\#\d+ )
    # A colon in the label's brackets, as in "(asserted, private: not for the team)", ends nothing.
    (?P<label> [ ] (?: \( [^()]{1,100} \) )?+ .{0,200}? )?? :[ ] (?P<text> .* )
    """,
    re.VERBOSE,
)


class Piece(NamedTuple):
    """A run of text, which is a link if it has a reference."""

    text: str
    reference: str | None = None


class LinkedSection(NamedTuple):
    title: list[Piece]
    lines: list[list[Piece]]


class Quote(NamedTuple):
    reference: str | None
    # Who spoke, or how far to trust a memory.
    label: str
    text: str


class Exchange(NamedTuple):
    heading: str
    quotes: list[Quote]


def in_briefing(sections: Sequence[JsonObject]) -> list[LinkedSection]:
    opening = " ".join(sections[0]["lines"]) if sections else ""
    named = _LEAD.search(opening)
    lead = named["cited"] if named else None
    return [_linked_section(section, lead) for section in sections]


def _linked_section(section: JsonObject, lead: str | None) -> LinkedSection:
    # Each pattern, with what makes its text a whole reference.
    prefixes = dict.fromkeys(_WHOLE_REFERENCES, "")
    if lead:
        prefixes[_OWN_TURN] = lead
    if section["name"] == "heading":
        prefixes[_LEAD] = ""
    if section["name"] == "other_sessions":
        prefixes[_SESSION_AT_END] = ""

    title = [Piece(section["title"])] if section["title"] else []
    other = _SESSION_AT_END.search(section["title"])
    if other and section["name"] == "other_conversation":
        prefixes[_ITS_TURN] = other["cited"]
        title = _pieces(section["title"], {_SESSION_AT_END: ""})

    lines = [line.removeprefix("- ") for line in section["lines"] if not line.startswith("# ")]
    return LinkedSection(title, [_pieces(line, prefixes) for line in lines])


def _pieces(line: str, prefixes: dict[re.Pattern[str], str]) -> list[Piece]:
    matches = [match for pattern in prefixes for match in pattern.finditer(line)]
    pieces = []
    position = 0
    for match in sorted(matches, key=lambda match: match.start("cited")):
        start, end = match.span("cited")
        if start < position:
            continue
        pieces.append(Piece(line[position:start]))
        pieces.append(Piece(match["cited"], prefixes[match.re] + match["cited"]))
        position = end
    return [*pieces, Piece(line[position:])]


def in_answer(text: str) -> list[Exchange]:
    """Split an answer into its groups of quotes. One that found nothing has a heading alone."""
    exchanges = []
    for group in text.split("\n\n"):
        heading, *lines = group.split("\n")
        exchanges.append(Exchange(heading, [_quote(line) for line in lines]))
    return exchanges


def _quote(line: str) -> Quote:
    cited = _QUOTE.fullmatch(line)
    if cited is None:
        return Quote(None, "", line)
    return Quote(cited["reference"], (cited["label"] or "").strip(), cited["text"])
