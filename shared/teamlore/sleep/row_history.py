"""List the history of one memory, entity or relation, oldest first.

The history is empty if the row is not in the scope.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.graph.models import Entity, Relation
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, MemoryVersion
from teamlore.sleep.models import Change, ChangeKind

Operation = Literal["create", "revise", "evict", "merge", "restore", "invalidate"]


@dataclass(frozen=True)
class HistoryEntry:
    operation: Operation
    content: str
    created_at: datetime
    # The fields below are set only for memories. A link is a version's hash in the memory's chain.
    author: str | None = None
    reason: str | None = None
    link: str | None = None
    previous_link: str | None = None


def of_memory(tx: Tx, scope_id: int, memory_id: int, role: MemoryRole) -> list[HistoryEntry]:
    memory = tx.scalar(select(Memory).filter_by(id=memory_id, scope_id=scope_id, role=role))
    if memory is None:
        return []
    entries = []
    previous = None
    for version in memories.history(tx, memory):
        entries.append(_entry_for(version, previous))
        previous = version
    return entries


def _entry_for(version: MemoryVersion, previous: MemoryVersion | None) -> HistoryEntry:
    operation: Operation
    if version.status != ACTIVE:
        operation = "evict"
    elif previous is None:
        operation = "create"
    else:
        operation = "revise"
    return HistoryEntry(
        operation,
        version.content,
        version.created_at,
        author=version.author,
        reason=version.reason,
        link=version.link,
        previous_link=previous.link if previous else None,
    )


def of_entity(tx: Tx, scope_id: int, entity_id: int) -> list[HistoryEntry]:
    entity = tx.scalar(select(Entity).filter_by(id=entity_id, scope_id=scope_id))
    if entity is None:
        return []
    merges = (
        select(Change)
        .filter_by(scope_id=scope_id, kind=ChangeKind.MERGED_ENTITY, subject_id=entity.id)
        .order_by(Change.id)
    )
    entries = [HistoryEntry("create", entity.name, entity.first_seen)]
    for merge in tx.scalars(merges):
        entries.append(HistoryEntry("merge", entity.name, merge.created_at))
        if merge.undone_at is not None:
            entries.append(HistoryEntry("restore", entity.name, merge.undone_at))
    return entries


def of_relation(tx: Tx, scope_id: int, relation_id: int) -> list[HistoryEntry]:
    relation = tx.scalar(select(Relation).filter_by(id=relation_id, scope_id=scope_id))
    if relation is None:
        return []
    entries = [HistoryEntry("create", relation.phrase, relation.valid_from)]
    if relation.valid_until is not None:
        entries.append(HistoryEntry("invalidate", relation.phrase, relation.valid_until))
    return entries


def as_of(history: Sequence[HistoryEntry], moment: datetime) -> HistoryEntry:
    """Return the last entry that was made by this time."""
    for entry in reversed(history):
        if entry.created_at <= moment:
            return entry
    raise NotFound("There was no such row at that time.")
