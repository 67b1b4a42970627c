"""Undo what sleep did: to one memory, or in a whole cycle."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.errors import Forbidden, NotFound
from teamlore.graph.models import Entity, Relation
from teamlore.graph.store import FULL_WEIGHT
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, COLD, Memory, MemoryVersion, Trust
from teamlore.review.proposals import may_change
from teamlore.sleep.models import Change, ChangeKind, Cycle


class UndoCounts(NamedTuple):
    """How many changes were undone, and how many were skipped because the memory changed later."""

    undone: int
    changed_since: int


def revert(
    tx: Tx, memory: Memory, version: int, by: Principal, status: str | None = None
) -> Memory:
    """Add a copy of an earlier version as the newest, and pin the memory so that sleep skips it.

    It gets the earlier version's status, unless one is given. Callers hold the scope's lock.
    """
    earlier = tx.get(MemoryVersion, (memory.id, version))
    if earlier is None:
        raise NotFound(f"{memory.key!r} has no version {version}.", code="version_not_found")
    if not may_change(by, memory):
        raise Forbidden(f"The memory {memory.key!r} is reviewed.", code="review_required")

    wording = memories.wording_in(memory, earlier)
    pinned_wording = replace(wording, details=wording.details.changed(pinned=memory.version))
    # Only a reviewer can restore the trust level REVIEWED.
    trust = Trust(earlier.trust) if may_change(by, earlier) else Trust.ASSERTED
    return memories.write(
        tx,
        memory.scope_id,
        pinned_wording,
        trust=trust,
        author=by.name,
        status=status or earlier.status,
        reason=f"Back to version {version}.",
    )


def restore_if_cold(tx: Tx, memory: Memory, by: Principal) -> None:
    """Make a cold memory active again, with the words it has. Callers hold the scope's lock."""
    if memory.status == COLD:
        revert(tx, memory, memory.version, by, status=ACTIVE)


def undo_cycle(tx: Tx, cycle: Cycle, by: Principal) -> UndoCounts:
    """Lock the scope and undo a cycle's changes. Skip any memory that has changed since."""
    memories.lock_scope(tx, cycle.scope_id)
    changes = tx.scalars(select(Change).filter_by(cycle_id=cycle.id, undone_at=None)).all()

    undone: list[Change] = []
    changes_by_memory: defaultdict[int, list[Change]] = defaultdict(list)
    for change in changes:
        if change.version is not None:
            changes_by_memory[change.subject_id].append(change)
        elif _undo_graph_change(tx, change):
            undone.append(change)

    changed_since = 0
    for memory_id, memory_changes in changes_by_memory.items():
        if _undo_memory_changes(tx, memory_id, memory_changes, by):
            undone.extend(memory_changes)
        else:
            changed_since += len(memory_changes)

    now = tx.now()
    for change in undone:
        change.undone_at = now
    return UndoCounts(len(undone), changed_since)


def ids_of_undoable(tx: Tx, cycles: Sequence[Cycle]) -> set[int]:
    """Find those of the cycles that changed a memory or the graph, and have not been undone."""
    is_graph_change = Change.kind.in_((ChangeKind.MERGED_ENTITY, ChangeKind.ENDED_RELATION))
    undoable = (
        select(Change.cycle_id)
        .where(Change.cycle_id.in_([cycle.id for cycle in cycles]))
        .where(Change.version.is_not(None) | is_graph_change)
        .group_by(Change.cycle_id)
        .having(func.count(Change.undone_at) == 0)
    )
    return set(tx.scalars(undoable))


def _undo_graph_change(tx: Tx, change: Change) -> bool:
    """Unmerge an entity, or restore an ended relation. Say whether anything was undone."""
    if change.kind == ChangeKind.MERGED_ENTITY:
        entity = tx.get(Entity, change.subject_id)
        if entity is not None:
            entity.canonical = entity.key
            entity.stays_apart = True
            return True
    elif change.kind == ChangeKind.ENDED_RELATION:
        relation = tx.get(Relation, change.subject_id)
        if relation is not None:
            relation.weight = FULL_WEIGHT
            relation.valid_until = None
            return True
    return False


def _undo_memory_changes(tx: Tx, memory_id: int, changes: Sequence[Change], by: Principal) -> bool:
    """Put a memory back as it was before these changes, and say whether that could be done."""
    memory = tx.get(Memory, memory_id)
    if memory is None:
        return False
    versions_by_sleep = sorted(change.version for change in changes if change.version is not None)
    first_version = versions_by_sleep[0]
    every_version_since = list(range(first_version, memory.version + 1))
    # Any other version is a later edit, which undoing would lose.
    if versions_by_sleep != every_version_since:
        return False

    if first_version == 1:
        # The cycle created the memory, so there is no earlier version to go back to.
        memories.deactivate(tx, memory, author=by.name, reason="Its cycle was undone.")
    else:
        revert(tx, memory, first_version - 1, by)
    return True
