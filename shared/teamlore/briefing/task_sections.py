"""The sections of a briefing that come from the active task and its log of typed events."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.event_points import score_events
from teamlore.briefing.heading import AUTHOR_CHARS, NAME_CHARS
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.common import task_text
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.task_text import HEADINGS
from teamlore.common.text import ago, one_line
from teamlore.continuity import log, tasks
from teamlore.continuity.log import Logged
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory


class _Part(NamedTuple):
    # Its key in `HEADINGS`.
    key: str
    title: str
    noun: str
    rank: Rank


_STANDARD_PARTS = (
    _Part("status", "Status", "task status", Rank.TASK_CONDITIONS),
    _Part("acceptance_criteria", "Acceptance criteria", "acceptance point", Rank.TASK_CONDITIONS),
    _Part("constraints", "Constraints", "constraint", Rank.TASK_CONDITIONS),
    _Part("key_paths", "Key paths", "key path", Rank.TASK_POINTERS),
    _Part(
        "verification_commands", "Verification commands", "verification command", Rank.TASK_POINTERS
    ),
    _Part("plan", "Plan", "plan step", Rank.WOULD_REDO),
)
_TICKED = "[x]"
_NOTE_TITLE_CHARS = 60
_CAPSULES_LISTED = 3
_CAPSULE_LINES = 26
_MARKDOWN_HEADING = re.compile("^#+ ")

_EVENTS_READ = 100
_EVENTS_LISTED = 25
_EVENT_CHARS = 300
_EVENT_PATHS_LISTED = 3
_FOCUS_VALUES_LISTED = 8
_HOW_EVENTS_ARE_CITED = f" ([En] is turn n of {LOG_SESSION})"


def objective(context: BriefingContext) -> list[Section]:
    """State the active task's objective, under a title that says who set it and when."""
    task = context.task
    if task is None:
        return []
    origin = f"set by {one_line(task.author, AUTHOR_CHARS)}, {ago(task.updated_at, context.now)}"
    task_branch = tasks.name_of(task)
    if task_branch and task_branch != context.branch:
        origin += f", on branch {one_line(task_branch, NAME_CHARS)}"
    entries = [Entry(line, Rank.TASK_OBJECTIVE) for line in _task_lines(context, "objective")]
    return [Section(f"Active task ({origin})", "objective", entries, name="task_objective")]


def standard_parts(context: BriefingContext) -> list[Section]:
    """Build a section for each standard heading of a task. Lines ticked `[x]` rank lower."""
    sections = []
    for part in _STANDARD_PARTS:
        entries = []
        for line in _task_lines(context, part.key):
            rank = Rank.BACKGROUND if line.startswith(_TICKED) else part.rank
            entries.append(Entry(line, rank))
        sections.append(Section(part.title, part.noun, entries, name=f"task_{part.key}"))
    return sections


def notes(context: BriefingContext) -> list[Section]:
    """Build a section for each custom heading of the task."""
    sections = []
    for heading, lines in context.task_parts.items():
        if heading in HEADINGS.values():
            continue
        title = f"Task: {one_line(heading, _NOTE_TITLE_CHARS)}"
        entries = [Entry(line, Rank.CONTEXT) for line in lines]
        sections.append(Section(title, "task note", entries, name="task_notes"))
    return sections


def capsules(context: BriefingContext) -> list[Section]:
    """Show the beginning of each capsule (a longer note) that the task names."""
    if context.task is None:
        return []
    sections = []
    for name in _task_lines(context, "capsule")[:_CAPSULES_LISTED]:
        if capsule := tasks.capsule(context.tx, context.task.scope_id, name):
            sections.append(_capsule_section(capsule))
    return sections


def open_risks(context: BriefingContext) -> Section:
    tiers = Tiers(Tier(first=10, rank=Rank.TASK_CONDITIONS), rest=Rank.WOULD_REDO)
    risks = context.open_risks
    entries = [
        _event_entry(risk, tiers.rank_at(position), context.now)
        for position, risk in enumerate(risks.listed)
    ]
    unlisted = risks.total - len(entries)
    title = f"Open risks{_HOW_EVENTS_ARE_CITED}"
    return Section(title, "open risk", entries, unlisted, name="open_risks")


def events_and_focus(context: BriefingContext) -> list[Section]:
    """List the relevant events, and then the tasks and paths that recur in recent events."""
    if context.log_session is None:
        return []
    recent = log.newest(context.tx, context.log_session, _EVENTS_READ)
    return [_events(context, recent), _recent_focus(recent)]


def _task_lines(context: BriefingContext, key: str) -> list[str]:
    return context.task_parts.get(HEADINGS[key], [])


def _capsule_section(capsule: Memory) -> Section:
    tiers = Tiers(Tier(first=1, rank=Rank.ESSENTIAL), rest=Rank.BACKGROUND)
    lines = [line.strip() for line in capsule.content.splitlines() if line.strip()]
    entries = []
    for position, line in enumerate(lines[:_CAPSULE_LINES]):
        without_hashes = _MARKDOWN_HEADING.sub("", line)
        text = task_text.without_marker(without_hashes)
        entries.append(Entry(text, tiers.rank_at(position)))
    unlisted = len(lines) - len(entries)
    key = one_line(capsule.key, NAME_CHARS)
    title = f"Capsule (read_on or get_memory with key {key} has it all)"
    return Section(title, "capsule line", entries, unlisted, name="task_capsule")


def _events(context: BriefingContext, recent: Sequence[Logged]) -> Section:
    tiers = Tiers(Tier(first=5, rank=Rank.MIGHT_REDO), rest=Rank.HISTORY)
    query = context.matches.query
    scored = score_events(
        recent,
        _matching_events(context),
        topic=" ".join([query, *_task_lines(context, "objective")]),
        task_names=[query, *_task_lines(context, "capsule")],
    )
    risk_seqs = {risk.seq for risk in context.open_risks.listed}
    not_risks = [candidate for candidate in scored if candidate.event.seq not in risk_seqs]
    entries = [
        _event_entry(chosen.event, tiers.rank_at(position), context.now, chosen.why)
        for position, chosen in enumerate(not_risks[:_EVENTS_LISTED])
    ]
    # The title of the open risks explains the citations, if there are any.
    title = "Events" if risk_seqs else f"Events{_HOW_EVENTS_ARE_CITED}"
    return Section(title, "event", entries, name="events")


def _matching_events(context: BriefingContext) -> list[Logged]:
    event_ids = [hit.source_id for hit in context.matches.events]
    if not event_ids:
        return []
    return log.newest(context.tx, context.log_session, len(event_ids), Event.id.in_(event_ids))


def _event_entry(event: Logged, rank: Rank, now: datetime, why: str = "") -> Entry:
    summary = one_line(event.summary, _EVENT_CHARS)
    text = f"{event.kind}/{event.status}, {ago(event.created_at, now)}: {summary}"
    if event.paths:
        text += f" | {', '.join(event.paths[:_EVENT_PATHS_LISTED])}"
    if event.commands:
        text += f" | `{event.commands[0]}`"
    return Entry(text, rank, f" [E{event.seq}]", why=why)


def _recent_focus(recent: Sequence[Logged]) -> Section:
    task_names = [event.task for event in recent if event.task]
    paths = [path for event in recent for path in event.paths]
    entries = []
    for label, values in (("Tasks", task_names), ("Paths", paths)):
        tallies = log.commonest(values)[:_FOCUS_VALUES_LISTED]
        repeated = [f"{tally.value} ({tally.count})" for tally in tallies if tally.count > 1]
        if repeated:
            entries.append(Entry(f"{label}: {', '.join(repeated)}", Rank.BACKGROUND))
    return Section("Recent focus", "signal", entries, name="recent_focus")
