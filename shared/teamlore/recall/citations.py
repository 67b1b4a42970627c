"""Say who stated something, when and where, with a reference that `show` and `read_on` open."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from teamlore.common import facts
from teamlore.common.lessons import is_commit
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence import references
from teamlore.evidence.models import Event, EventRole, Session
from teamlore.lessons import listing
from teamlore.memories.models import Memory
from teamlore.recall.statements import Statement, author_of
from teamlore.scopes.reach import PRIVATE_MARK, Reach

_NAME_CHARS = 60
_KEY_CHARS = 200
_COMMIT_CHARS = 8


class Citation(NamedTuple):
    # Example: "ana, 2026-03-02, on retries"
    heading: str
    # Examples: "7b0e5c1a#12 agent", "memory tries (reviewed)"
    label: str


Citations = dict[Event | Memory, Citation]


def of(tx: Tx, reach: Reach, statements: Sequence[Statement], zone: tzinfo) -> Citations:
    """Cite each statement, with its request and the objection to it."""
    rows = [row for each in statements for row in (each.row, each.request, each.objection)]
    turns = {row for row in rows if isinstance(row, Event)}
    short_ids = references.short_ids(tx, reach.own_ids, {turn.session_id for turn in turns})
    citations: Citations = {}
    for turn in turns:
        heading, label = _of_turn(turn, short_ids[turn.session_id], zone)
        if reach.private and reach.is_private(tx.get_cached(Session, turn.session_id).scope_id):
            heading += f" ({PRIVATE_MARK})"
        citations[turn] = Citation(heading, label)

    memories = [row for row in rows if isinstance(row, Memory)]
    # The turns behind an inherited memory are in another scope, which the asker may not read.
    own_memories = [memory for memory in memories if memory.scope_id in reach.own_ids]
    sources = listing.source_turns(tx, own_memories) if own_memories else {}
    for memory in memories:
        heading = _heading(memory.author, memory.updated_at, zone)
        if source := sources.get(memory.id):
            heading = _heading(source.speaker, source.at, zone)
        citations[memory] = Citation(heading, _label_of_memory(memory, reach))
    return citations


def _of_turn(turn: Event, short_id: str, zone: tzinfo) -> Citation:
    heading = _heading(author_of(turn), turn.created_at, zone)
    if is_commit(turn.details):
        commit = one_line(str((turn.details or {})["commit"]), _KEY_CHARS)
        return Citation(heading, f"commit {commit[:_COMMIT_CHARS]}")
    if turn.branch:
        heading += f", on {one_line(turn.branch, _NAME_CHARS)}"
    return Citation(heading, f"{one_line(short_id, _KEY_CHARS)}#{turn.seq} {_voice(turn)}")


def _voice(turn: Event) -> str:
    details = turn.details or {}
    if speaker := details.get("speaker") or details.get("path"):
        return one_line(str(speaker), _NAME_CHARS)
    if turn.role == EventRole.ASSISTANT:
        return "plan" if details.get("proposal") else "agent"
    if facts.is_persons_turn(turn.role, details):
        return "user"
    return "tool"


def _label_of_memory(memory: Memory, reach: Reach) -> str:
    trust = memory.trust_label
    if memory.scope_id not in reach.own_ids:
        trust += ", shared"
    if reach.is_private(memory.scope_id):
        trust += f", {PRIVATE_MARK}"
    label = f"memory {one_line(memory.key, _KEY_CHARS)} ({trust})"
    if package := memory.details.package:
        label += f" in {one_line(package, _NAME_CHARS)}"
    return label


def _heading(author: str, at: datetime, zone: tzinfo) -> str:
    return f"{one_line(author, _NAME_CHARS)}, {at.astimezone(zone).date()}"
