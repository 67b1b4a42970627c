"""Fit lines into a token budget, most important first, and say what did not fit."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from teamlore.briefing.ranks import Rank
from teamlore.briefing.result import (
    BranchWork,
    Briefing,
    LineTrace,
    Mark,
    PrintedSection,
    SectionTrace,
)
from teamlore.common.cited_files import MARK_CHARS
from teamlore.common.cites import Cites
from teamlore.common.limits import CHARS_PER_TOKEN
from teamlore.common.text import counted, one_line, shorten

DEFAULT_TOKENS = 1_800

# Under this many characters, the heading and the footer take their short forms.
_TIGHT_CHARS = 1_400
_MIN_HEADING_CHARS = 80
# Text is not cut shorter than this, since it would be useless.
_MIN_USEFUL_CHARS = 60
_SUMMARY_CHARS = 300
_TRACED_CHARS = 80
_GAP = " … "
_BLANK_LINE = "\n\n"
_IRREGULAR_PLURALS = {"memory": "memories", "task status": "task statuses"}


@dataclass(frozen=True)
class Entry:
    """A line that a briefing may show. A section prints its entries in order, not by rank."""

    text: str
    rank: Rank
    # Printed after the text, and never cut.
    citation: str = ""
    # The files that the line is about, for a client to compare with its checkout.
    cites: Cites | None = None
    # Why the entry was chosen, as `--trace` shows it.
    why: str = ""
    # Printed before the text. Neighbours with the same label and citation share one line.
    label: str = ""
    # Among entries of one rank, those with a lower order get the budget first.
    order: int = 0
    # The public id of the memory that the line states.
    memory_id: str | None = None
    # The branch whose merge or deletion would make the line false.
    open_on: str | None = None
    # True if a commit on that branch would make it false too.
    until_committed: bool = False


@dataclass(frozen=True)
class Section:
    """A titled list of entries. It is printed only if one of them fits."""

    title: str
    # What the footer calls one entry.
    noun: str
    entries: Sequence[Entry]
    # How many more entries exist but were not loaded. The footer counts them as left out.
    unlisted: int = 0
    # The section's identifier in the API. Once released, it never changes.
    name: str = field(kw_only=True)


def lay_out(
    heading: str,
    short_heading: str,
    sections: Sequence[Section],
    budget: int,
    *,
    with_marks: bool = False,
    with_lines: bool = False,
    with_sections: bool = False,
    cites: Cites | None = None,
    how_to_read_on: str = "",
    work: Sequence[BranchWork] | None = None,
) -> Briefing:
    """Write as much of the sections as fits in `budget` tokens.

    `with_marks` reserves space for a client to say which cited files have changed: after each
    entry that cites files, and under the heading for a summary of `cites`. Such a client is also
    told which memories were printed. `work` is returned with the lines that depend on each branch.
    `how_to_read_on` ends the footer, which says what was left out.
    `with_lines` adds every entry to the trace. `with_sections` also returns the text as data.
    """
    page = _Page(heading, short_heading, sections, budget, how_to_read_on, with_marks=with_marks)
    if with_marks and cites:
        page.reserve_summary(cites)
    page.fill(with_lines=with_lines)
    printed = page.print()
    return Briefing(
        text=printed.text,
        tokens=math.ceil(len(printed.text) / CHARS_PER_TOKEN),
        trace=page.trace(with_lines=with_lines),
        marks=printed.marks if with_marks else None,
        sections=printed.sections if with_sections else None,
        printed_ids=printed.memory_ids if with_marks else None,
        work=None if work is None else page.with_its_lines(work),
    )


@dataclass
class _Draft:
    """The lines that have been chosen from one section so far."""

    section: Section
    # The text of each chosen entry, by its position in the section.
    texts: dict[int, str] = field(default_factory=dict)
    line_traces: list[LineTrace] = field(default_factory=list)

    @property
    def title_line(self) -> str:
        return f"{_BLANK_LINE}## {self.section.title}"

    @property
    def omitted(self) -> int:
        return len(self.section.entries) + self.section.unlisted - len(self.texts)

    def lines(self) -> list[tuple[Entry, str]]:
        """Write the lines, each with its first entry."""
        lines: list[tuple[Entry, str]] = []
        previous = None
        for position, text in sorted(self.texts.items()):
            entry = self.section.entries[position]
            if previous is not None and self.share_a_line(previous, position):
                first_entry, start = lines.pop()
                lines.append((first_entry, f"{start}{_GAP}{text}"))
            else:
                lines.append((entry, f"- {entry.label}{text}"))
            previous = position
        return [(entry, line + entry.citation) for entry, line in lines]

    def has_line_for(self, position: int) -> bool:
        """Say whether an entry would join the line of a chosen neighbour."""
        before = max((other for other in self.texts if other < position), default=None)
        after = min((other for other in self.texts if other > position), default=None)
        neighbours = [other for other in (before, after) if other is not None]
        return any(self.share_a_line(position, other) for other in neighbours)

    def share_a_line(self, one: int, other: int) -> bool:
        """Say whether two entries, and all those between them, have one label and one citation."""
        run = self.section.entries[min(one, other) : max(one, other) + 1]
        return bool(run[0].label) and len({(entry.label, entry.citation) for entry in run}) == 1


@dataclass
class _PrintedPage:
    text: str
    marks: list[Mark]
    sections: list[PrintedSection]
    memory_ids: list[str]


class _Page:
    """Keeps count of the characters that are spent while entries are chosen."""

    def __init__(
        self,
        heading: str,
        short_heading: str,
        sections: Sequence[Section],
        budget: int,
        how_to_read_on: str,
        *,
        with_marks: bool,
    ) -> None:
        self._budget_chars = budget * CHARS_PER_TOKEN
        heading_takes_over_half = len(heading) > self._budget_chars // 2
        self._is_tight = self._budget_chars < _TIGHT_CHARS or heading_takes_over_half
        if self._is_tight:
            max_heading_chars = max(self._budget_chars // 3, _MIN_HEADING_CHARS)
            heading = shorten(short_heading, max_heading_chars)
        self._heading = heading
        self._used_chars = len(heading)
        # An entry takes at most a sixth of the budget, unless that would cut it too short.
        self._max_entry_chars = max(self._budget_chars // 6, 2 * _MIN_USEFUL_CHARS)
        self._how_to_read_on = how_to_read_on
        self._with_marks = with_marks
        self._summary: Mark | None = None
        self._drafts = [_Draft(section) for section in sections]

    def reserve_summary(self, cites: Cites) -> None:
        """Reserve up to a fifth of the budget for the client's summary of changed files."""
        room = min(self._budget_chars // 5, _SUMMARY_CHARS)
        if room >= _MIN_USEFUL_CHARS:
            self._summary = Mark(at=len(self._heading), room=room, cites=cites, summary=True)
            self._used_chars += room

    def fill(self, *, with_lines: bool) -> None:
        """Add each entry that still fits, by rank, then by its order, and then as it is printed."""
        order = []
        for draft_index, draft in enumerate(self._drafts):
            for position, entry in enumerate(draft.section.entries):
                order.append((entry.rank, entry.order, draft_index, position))
        for *_, draft_index, position in sorted(order):
            self._add_if_it_fits(self._drafts[draft_index], position, with_lines=with_lines)

    def print(self) -> _PrintedPage:
        text = self._heading
        marks = [self._summary] if self._summary else []
        sections = [_untitled("heading", self._heading)]
        memory_ids = []
        for draft in self._drafts:
            if not draft.texts:
                continue
            section = draft.section
            text += draft.title_line
            lines = []
            for entry, line in draft.lines():
                lines.append(line)
                text += f"\n{line}"
                if entry.cites:
                    marks.append(Mark(at=len(text), room=MARK_CHARS, cites=entry.cites))
                if entry.memory_id:
                    memory_ids.append(entry.memory_id)
            sections.append(PrintedSection(name=section.name, title=section.title, lines=lines))

        footer = self._footer().strip()
        if footer:
            text += f"{_BLANK_LINE}{footer}"
            sections.append(_untitled("left_out", footer))
        if len(text) <= self._budget_chars:
            return _PrintedPage(text, marks, sections, memory_ids)

        # The budget is too small for the heading and the footer together, so print only one.
        if footer:
            name = "left_out"
            text = shorten(footer, self._budget_chars)
        else:
            name = "heading"
            text = shorten(self._heading, self._budget_chars)
        return _PrintedPage(text, marks=[], sections=[_untitled(name, text)], memory_ids=[])

    def with_its_lines(self, work: Sequence[BranchWork]) -> list[BranchWork]:
        """Give each branch's record the chosen lines that depend on it. Omit one with none."""
        records = {record.branch: record.model_copy(deep=True) for record in work}
        for draft in self._drafts:
            for entry, line in draft.lines():
                if entry.open_on not in records:
                    continue
                records[entry.open_on].open_lines.append(line)
                if entry.until_committed:
                    records[entry.open_on].uncommitted_lines.append(line)
        return [record for record in records.values() if record.leads or record.open_lines]

    def trace(self, *, with_lines: bool) -> list[SectionTrace]:
        return [
            SectionTrace(
                section=draft.section.title,
                kind=draft.section.noun,
                included=len(draft.texts),
                omitted=draft.omitted,
                lines=draft.line_traces if with_lines else None,
            )
            for draft in self._drafts
            if draft.section.entries or draft.section.unlisted
        ]

    def _add_if_it_fits(self, draft: _Draft, position: int, *, with_lines: bool) -> None:
        """Choose an entry if it fits. An essential one is cut to fit."""
        entry = draft.section.entries[position]
        overhead = self._overhead(draft, position)
        space = self._budget_chars - self._used_chars - overhead
        # Most entries come when the page is full.
        if space <= 0 and not with_lines:
            return
        space -= len(self._footer(one_more_of=draft))
        # Stored text goes on one line, so it cannot forge a heading.
        text = one_line(entry.text, self._max_entry_chars)
        may_be_cut = entry.rank <= Rank.ESSENTIAL and space >= _MIN_USEFUL_CHARS
        if may_be_cut and len(text) > space:
            text = shorten(text, space)
        if with_lines:
            draft.line_traces.append(_trace_line(entry, len(text), space))
        if len(text) <= space:
            draft.texts[position] = text
            self._used_chars += overhead + len(text)

    def _overhead(self, draft: _Draft, position: int) -> int:
        """Count the characters that an entry costs beside its text."""
        entry = draft.section.entries[position]
        if entry.label and draft.has_line_for(position):
            return len(_GAP)
        overhead = len(f"\n- {entry.label}{entry.citation}")
        if not draft.texts:
            overhead += len(draft.title_line)
        if self._with_marks and entry.cites:
            overhead += MARK_CHARS
        return overhead

    def _footer(self, one_more_of: _Draft | None = None) -> str:
        """Say what is left out, or what would be if one more entry of a section were chosen."""
        left_out: Counter[str] = Counter()
        for draft in self._drafts:
            count = draft.omitted - 1 if draft is one_more_of else draft.omitted
            if count:
                left_out[draft.section.noun] += count
        if not left_out:
            return ""
        if self._is_tight:
            return f"{_BLANK_LINE}Left out: {counted(left_out.total(), 'item')}."
        parts = [
            counted(count, noun, _IRREGULAR_PLURALS.get(noun)) for noun, count in left_out.items()
        ]
        return f"{_BLANK_LINE}Left out: {', '.join(parts)}. {self._how_to_read_on}".rstrip()


def _untitled(name: str, text: str) -> PrintedSection:
    return PrintedSection(name=name, title="", lines=text.split("\n"))


def _trace_line(entry: Entry, length: int, space: int) -> LineTrace:
    why = f"needs {length:,} characters, with {max(space, 0):,} left"
    if entry.why:
        why += f"; {entry.why}"
    return LineTrace(
        text=one_line(entry.label + entry.text, _TRACED_CHARS) + entry.citation,
        rank=entry.rank,
        included=length <= space,
        why=why,
    )
