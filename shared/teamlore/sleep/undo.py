"""Take back what sleep did. Callers hold the scope's lock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.errors import Forbidden, NotFound
from teamlore.graph.models import Entity, Relation
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, MemoryVersion, Trust
from teamlore.review.proposals import may_change
from teamlore.sleep.models import Change, ChangeKind


def revert(
    tx: Tx, memory: Memory, version: int, by: Principal, status: str | None = None
) -> Memory:
    """Add a version that says what an earlier one did. Sleep then leaves the memory alone."""
    if (earlier := tx.get(MemoryVersion, (memory.id, version))) is None:
        raise NotFound(f"{memory.key!r} has no version {version}.", code="version_not_found")
    if not may_change(by, memory):
        raise Forbidden(f"The memory {memory.key!r} is reviewed.", code="review_required")
    wording = memories.wording_in(memory, earlier)
    return memories.write(
        tx,
        memory.scope_id,
        replace(wording, details=wording.details.changed(pinned=memory.version)),
        # Only a reviewer can bring back a review.
        trust=Trust(earlier.trust) if may_change(by, earlier) else Trust.ASSERTED,
        author=by.name,
        status=status or earlier.status,
        reason=f"Back to version {version}.",
    )


def undo(tx: Tx, changes: Sequence[Change], by: Principal) -> list[Change]:
    """Returns those that were undone. A memory that has changed since is left as it is."""
    undone: list[Change] = []
    by_memory: defaultdict[int, list[Change]] = defaultdict(list)
    for change in changes:
        if change.version:
            by_memory[change.subject_id].append(change)
        elif change.did == ChangeKind.MERGED_ENTITY and (
            entity := tx.get(Entity, change.subject_id)
        ):
            entity.canonical, entity.stays_apart = entity.key, True
            undone.append(change)
        elif change.did == ChangeKind.ENDED_RELATION and (
            relation := tx.get(Relation, change.subject_id)
        ):
            relation.weight, relation.valid_until = 1, None
            undone.append(change)
    for memory_id, own in by_memory.items():
        memory, versions = tx.get(Memory, memory_id), sorted(each.version or 0 for each in own)
        if memory and versions == list(range(versions[0], memory.version + 1)):
            if versions[0] > 1:
                revert(tx, memory, versions[0] - 1, by)
            else:
                memories.deactivate(tx, memory, author=by.name, reason="Its cycle was undone.")
            undone += own
    for change in undone:
        change.undone_at = tx.now()
    return undone
