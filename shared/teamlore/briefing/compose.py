"""Compose the briefing for a repo and branch from its sections."""

from collections.abc import Callable, Sequence
from datetime import UTC, tzinfo

from teamlore.briefing import (
    branch_work,
    handoff_sections,
    memory_section,
    repeats,
    session_sections,
    task_sections,
)
from teamlore.briefing.context import BriefingContext, Checkout, Resumed
from teamlore.briefing.heading import write_heading
from teamlore.briefing.layout import Section, lay_out
from teamlore.briefing.matches import Matches
from teamlore.briefing.result import Briefing
from teamlore.common.cites import Cites
from teamlore.db.database import Tx
from teamlore.scopes.reach import Reach

# Builds one section or several. A section with no entries is not printed.
SectionFunction = Callable[[BriefingContext], Section | list[Section]]

# In print order. What fits the budget is decided by the ranks of the entries.
SECTIONS: Sequence[SectionFunction] = (
    task_sections.objective,
    task_sections.standard_parts,
    task_sections.notes,
    task_sections.capsules,
    task_sections.open_risks,
    task_sections.events_and_focus,
    handoff_sections.resumed_work,
    memory_section.memory,
    session_sections.matching_work,
    session_sections.other_sessions,
)
_HOW_TO_READ_ON = "`read_on` with `SESSION#n` has each turn in full."


def compose(
    tx: Tx,
    repo_key: str,
    reach: Reach,
    branch: str | None,
    matches: Matches,
    budget: int,
    *,
    session_id: str | None = None,
    resumed: Resumed | None = None,
    checkout: Checkout | None = None,
    time_zone: tzinfo = UTC,
    with_marks: bool = False,
    with_lines: bool = False,
    with_sections: bool = False,
) -> Briefing:
    """Write a briefing of at most `budget` tokens. For a query, call `find_matches` first."""
    context = BriefingContext(
        tx, reach, branch, matches, budget, tx.now(), session_id, resumed, checkout, time_zone
    )
    sections = _build_sections(context)
    has_entries = any(section.entries for section in sections)
    heading = write_heading(context, repo_key, has_entries=has_entries)
    lead = context.conversations.lead
    return lay_out(
        heading.full,
        heading.short,
        sections,
        budget,
        with_marks=with_marks,
        with_lines=with_lines,
        with_sections=with_sections,
        cites=(lead.handoff.cites() or Cites(files={})) if lead else None,
        how_to_read_on=_HOW_TO_READ_ON if lead else "",
        work=branch_work.records(context) if checkout else None,
    )


def _build_sections(context: BriefingContext) -> list[Section]:
    sections = []
    for build in SECTIONS:
        built = build(context)
        if isinstance(built, Section):
            sections.append(built)
        else:
            sections.extend(built)
    return repeats.without_remembered_decisions(sections)
