"""Fit lines into a token budget, most important first, and say what did not fit."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from teamlore.shapes import Shape
from teamlore.text import counted, one_line, shorten

CHARS_PER_TOKEN = 4
DEFAULT_TOKENS = 1_800
# Under this many characters, the heading and the footer take their short forms.
_TIGHT_CHARS = 1_400
_SHORTEST_USEFUL_CHARS = 60


@dataclass(frozen=True)
class Entry:
    text: str
    # Lower ranks are fitted first. Within a section, entries print in the order given.
    rank: int
    citation: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    # What the footer calls one entry.
    noun: str
    entries: Sequence[Entry]
    # Entries that were never loaded, because no budget should be spent on so many.
    unlisted: int = 0


class SectionTrace(Shape):
    section: str
    included: int
    omitted: int


class Briefing(Shape):
    text: str
    tokens: int
    trace: list[SectionTrace]


def lay_out(heading: str, short_heading: str, sections: Sequence[Section], budget: int) -> Briefing:
    room = budget * CHARS_PER_TOKEN
    tight = room < _TIGHT_CHARS or len(heading) > room // 2
    heading = shorten(short_heading, max(room // 3, 80)) if tight else heading
    longest = max(room // 6, 2 * _SHORTEST_USEFUL_CHARS)
    omitted = Counter({index: len(s.entries) + s.unlisted for index, s in enumerate(sections)})
    chosen: list[dict[int, str]] = [{} for _ in sections]

    def footer(left_out: Counter[int]) -> str:
        if not left_out.total():
            return ""
        if tight:
            return f"\n\nLeft out: {counted(left_out.total(), 'item')}."
        parts = [_count(n, sections[index].noun) for index, n in sorted(left_out.items()) if n]
        return f"\n\nLeft out: {', '.join(parts)}."

    used = len(heading)
    ranked = sorted(
        (entry.rank, index, position)
        for index, section in enumerate(sections)
        for position, entry in enumerate(section.entries)
    )
    for rank, index, position in ranked:
        entry = sections[index].entries[position]
        title = 0 if chosen[index] else len(f"\n\n## {sections[index].title}")
        remaining = omitted - Counter([index])
        frame = title + len(f"\n- {entry.citation}")
        space = room - used - len(footer(remaining)) - frame
        # Stored text goes on one line, so it cannot forge a heading.
        text = one_line(entry.text, longest)
        if len(text) > space >= _SHORTEST_USEFUL_CHARS and rank == 0:
            text = shorten(text, space)
        if len(text) <= space:
            chosen[index][position] = f"\n- {text}{entry.citation}"
            used += frame + len(text)
            omitted = remaining

    body = "".join(
        f"\n\n## {section.title}" + "".join(line for _, line in sorted(lines.items()))
        for section, lines in zip(sections, chosen, strict=True)
        if lines
    )
    text = heading + body + footer(omitted)
    if len(text) > room:
        # Not even the heading fits beside the footer.
        text = shorten(footer(omitted).strip() or heading, room)
    trace = [
        SectionTrace(section=section.title, included=len(chosen[index]), omitted=omitted[index])
        for index, section in enumerate(sections)
        if section.entries or section.unlisted
    ]
    return Briefing(text=text, tokens=math.ceil(len(text) / CHARS_PER_TOKEN), trace=trace)


def _count(number: int, noun: str) -> str:
    return counted(number, noun, "memories" if noun == "memory" else None)
