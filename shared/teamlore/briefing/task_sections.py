"""The parts of a briefing that come from the active task and the log of typed events.

Ranks below 0 come before everything from a handoff, because someone stated them on purpose.
"""

import re
from collections.abc import Collection, Sequence
from datetime import datetime

from teamlore.briefing.layout import Entry, Section
from teamlore.common import task_text
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.task_text import HEADINGS
from teamlore.common.text import ago, one_line
from teamlore.common.tokens import query_terms
from teamlore.continuity import log, tasks
from teamlore.continuity.log import Logged
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory

# A part's title, what one line of it is called, and its rank.
_PARTS = {
    "status": ("Status", "task status", -1),
    "acceptance_criteria": ("Acceptance criteria", "acceptance point", -1),
    "constraints": ("Constraints", "constraint", -1),
    "key_paths": ("Key paths", "key path", -2),
    "verification_commands": ("Verification commands", "verification command", -2),
    "plan": ("Plan", "plan step", 1),
}
_EVENTS_READ, _EVENTS_LISTED, _CAPSULE_LINES = 100, 25, 26
_URGENT_RISKS = 10
_SHORTEST_RISK_TOKENS = 6
_STATUS_POINTS = {"failure": 22, "warning": 14, "success": 7}
_KIND_POINTS = {
    **dict.fromkeys(("risk", "incident", "failure"), 12),
    **dict.fromkeys(log.DECISION_KINDS, 8),
    **dict.fromkeys(("test", "verify", "benchmark"), 7),
}


def task_sections(
    tx: Tx, scope_id: int, branch: str | None, query: str, hit_ids: Collection[int], budget: int
) -> list[Section]:
    """`hit_ids` are of the events that match the query."""
    task, session, now = (
        tasks.active(tx, scope_id, branch),
        sessions.find(tx, scope_id, LOG_SESSION),
        tx.now(),
    )
    parts = task_text.parse(task.content) if task else {}
    sections = _of_task(tx, task, parts, branch, now) if task else []
    if session is None:
        return sections
    risks, total = log.open_risks(tx, session, min(budget // _SHORTEST_RISK_TOKENS + 1, 2_000))
    at_risk = [_entry(each, -1 if n < _URGENT_RISKS else 1, now) for n, each in enumerate(risks)]
    recent = log.newest(tx, session, _EVENTS_READ)
    ages = {each.seq: place for place, each in enumerate(recent)}
    matching = log.newest(tx, session, len(hit_ids), Event.id.in_(hit_ids)) if hit_ids else []
    words = set(query_terms(" ".join([query, *parts.get(HEADINGS["objective"], [])])))
    shown = {each.seq for each in risks}
    others = {each.seq: each for each in (*recent, *matching) if each.seq not in shown}
    names = [query, *parts.get(HEADINGS["capsule"], [])]
    scored = [
        (_points(each, ages.get(each.seq, _EVENTS_READ), words, names, each in matching), each)
        for each in others.values()
    ]
    scored.sort(key=lambda each: (-sum(each[0].values()), -each[1].seq))
    ranked = [
        _entry(each, 2 if n < 5 else 5, now, ", ".join(f"{k} +{v}" for k, v in points.items() if v))
        for n, (points, each) in enumerate(scored[:_EVENTS_LISTED])
    ]
    where = f" ([En] is turn n of {LOG_SESSION})"
    return [
        *sections,
        Section("Open risks" + where, "open risk", at_risk, total - len(risks)),
        Section("Events" + where * (not risks), "event", ranked),
        Section("Recent focus", "signal", _signals(recent)),
    ]


def _of_task(
    tx: Tx, task: Memory, parts: task_text.Parts, branch: str | None, now: datetime
) -> list[Section]:
    own = tasks.name_of(task)
    where = f", on branch {one_line(own, 100)}" if own and own != branch else ""
    origin = f"Active task (set by {one_line(task.author, 60)}, {ago(task.updated_at, now)}{where})"
    sections = [
        Section(
            origin, "objective", [Entry(line, -3) for line in parts.get(HEADINGS["objective"], [])]
        )
    ]
    for name, (title, noun, rank) in _PARTS.items():
        lines = parts.get(HEADINGS[name], [])
        sections.append(
            Section(
                title, noun, [Entry(line, 4 if line.startswith("[x]") else rank) for line in lines]
            )
        )
    for heading in (each for each in parts if each not in HEADINGS.values()):
        sections.append(
            Section(
                f"Task: {one_line(heading, 60)}", "task note", [Entry(t, 3) for t in parts[heading]]
            )
        )
    for name in parts.get(HEADINGS["capsule"], [])[:3]:
        if found := tasks.capsule(tx, task.scope_id, name):
            lines = [
                task_text.without_marker(re.sub("^#+ ", "", line.strip()))
                for line in found.content.splitlines()
                if line.strip()
            ]
            entries = [Entry(line, 4 if n else 0) for n, line in enumerate(lines[:_CAPSULE_LINES])]
            title = f"Capsule (get_memory with key {one_line(found.key, 100)} has it all)"
            sections.append(Section(title, "capsule line", entries, len(lines) - len(entries)))
    return sections


def _points(
    event: Logged, age: int, words: set[str], names: Sequence[str], matches: bool
) -> dict[str, int]:
    held = query_terms(
        " ".join([event.summary[:2_000], event.task or "", *event.paths, *event.symbols])
    )
    return {
        "recent": max(0, 28 - age),
        "status": _STATUS_POINTS.get(event.status, 0),
        "kind": _KIND_POINTS.get(event.kind, 0),
        "words": 5 * len(words.intersection(held)),
        "task": 9 * (event.task in names),
        # As much as the newest event has for being new.
        "query": 28 * matches,
    }


def _entry(event: Logged, rank: int, now: datetime, why: str = "") -> Entry:
    text = (
        f"{event.kind}/{event.status}, {ago(event.created_at, now)}: {one_line(event.summary, 300)}"
    )
    text += f" | {', '.join(event.paths[:3])}" * bool(event.paths)
    text += "".join(f" | `{command}`" for command in event.commands[:1])
    return Entry(text, rank, f" [E{event.seq}]", why=why)


def _signals(events: Sequence[Logged]) -> list[Entry]:
    tallies = {
        "Tasks": log.commonest(filter(None, (each.task for each in events))),
        "Paths": log.commonest(log.listed(events, "paths")),
    }
    repeated = {
        name: [f"{t.value} ({t.count})" for t in found[:8] if t.count > 1]
        for name, found in tallies.items()
    }
    return [Entry(f"{name}: {', '.join(found)}", 4) for name, found in repeated.items() if found]
