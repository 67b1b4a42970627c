"""Fit lines into a token budget, most important first, and say what did not fit."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from teamlore.common.cited_files import MARK_CHARS
from teamlore.common.cites import Cites
from teamlore.common.shapes import Shape
from teamlore.common.text import counted, one_line, shorten

CHARS_PER_TOKEN = 4
DEFAULT_TOKENS = 1_800
# Under this many characters, the heading and the footer take their short forms.
_TIGHT_CHARS = 1_400
_SHORTEST_USEFUL_CHARS = 60
_SUMMARY_CHARS = 300


@dataclass(frozen=True)
class Entry:
    text: str
    # Lower ranks are fitted first. Within a section, entries print in the order given.
    rank: int
    citation: str = ""
    cites: Cites | None = None
    # For the trace: what put it in its place.
    why: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    # What the footer calls one entry.
    noun: str
    entries: Sequence[Entry]
    # Entries that were never loaded, because no budget should be spent on so many.
    unlisted: int = 0


class LineTrace(Shape):
    text: str
    rank: int
    included: bool
    why: str


class SectionTrace(Shape):
    section: str
    # What one of its lines is, such as "key path".
    kind: str
    included: int
    omitted: int
    lines: list[LineTrace] | None = Field(None, exclude_if=lambda lines: lines is None)


class Mark(Shape):
    """Room that is left in the text for a client to say how a checkout compares."""

    at: int
    room: int
    cites: Cites
    summary: bool = False


class Briefing(Shape):
    text: str
    tokens: int
    trace: list[SectionTrace]
    marks: list[Mark] | None = Field(None, exclude_if=lambda marks: marks is None)


def lay_out(
    heading: str,
    short_heading: str,
    sections: Sequence[Section],
    budget: int,
    *,
    with_marks: bool = False,
    with_lines: bool = False,
    cites: Cites | None = None,
) -> Briefing:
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

    marks = []
    if with_marks and cites and room // 5 >= _SHORTEST_USEFUL_CHARS:
        summary_room = min(room // 5, _SUMMARY_CHARS)
        marks.append(Mark(at=len(heading), room=summary_room, cites=cites, summary=True))
    used = len(heading) + sum(mark.room for mark in marks)
    ranked = sorted(
        (entry.rank, index, position)
        for index, section in enumerate(sections)
        for position, entry in enumerate(section.entries)
    )
    lines_traced: list[list[LineTrace]] = [[] for _ in sections]
    for rank, index, position in ranked:
        entry = sections[index].entries[position]
        title = 0 if chosen[index] else len(f"\n\n## {sections[index].title}")
        remaining = omitted.copy()
        remaining[index] -= 1
        frame = title + len(f"\n- {entry.citation}") + MARK_CHARS * bool(with_marks and entry.cites)
        space = room - used - len(footer(remaining)) - frame
        # Stored text goes on one line, so it cannot forge a heading.
        text = one_line(entry.text, longest)
        if len(text) > space >= _SHORTEST_USEFUL_CHARS and rank <= 0:
            text = shorten(text, space)
        if with_lines:
            lines_traced[index].append(_traced(entry, len(text), space))
        if len(text) <= space:
            chosen[index][position] = f"\n- {text}{entry.citation}"
            used += frame + len(text)
            omitted = remaining

    text = heading
    for section, lines in zip(sections, chosen, strict=True):
        text += f"\n\n## {section.title}" if lines else ""
        for position, line in sorted(lines.items()):
            text += line
            if cited := section.entries[position].cites:
                marks.append(Mark(at=len(text), room=MARK_CHARS, cites=cited))
    text += footer(omitted)
    if len(text) > room:
        # Not even the heading fits beside the footer.
        text, marks = shorten(footer(omitted).strip() or heading, room), []
    trace = [
        SectionTrace(
            section=section.title,
            kind=section.noun,
            included=len(chosen[index]),
            omitted=omitted[index],
            lines=lines_traced[index] if with_lines else None,
        )
        for index, section in enumerate(sections)
        if section.entries or section.unlisted
    ]
    tokens = math.ceil(len(text) / CHARS_PER_TOKEN)
    return Briefing(text=text, tokens=tokens, trace=trace, marks=marks if with_marks else None)


def _traced(entry: Entry, length: int, space: int) -> LineTrace:
    why = f"needs {length:,} characters, with {max(space, 0):,} left"
    text = one_line(entry.text, 80) + entry.citation
    return LineTrace(
        text=text,
        rank=entry.rank,
        included=length <= space,
        why="; ".join(filter(None, (why, entry.why))),
    )


def _count(number: int, noun: str) -> str:
    return counted(number, noun, {"memory": "memories", "task status": "task statuses"}.get(noun))
