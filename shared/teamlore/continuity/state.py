"""What a context commit holds: tasks, capsules, project facts and decisions.

A commit stores only the version numbers of memories. It copies no text, so a purge misses none.
"""

from collections.abc import Mapping

from sqlalchemy import or_, select, tuple_

from teamlore.db.database import Tx, in_batches
from teamlore.ids import canonical_json, digest
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, MemoryVersion, Trust
from teamlore.memories.store import Wording

# What each memory of the context says, by its key.
State = dict[str, Wording]

# The categories of ordinary memory that belong to the context.
_PROJECT_CATEGORIES = ("repo-fact", "architecture", "decision")
# Reviewed memory belongs to the whole team, so switching the context's branch never changes it.
_IS_UNREVIEWED = Memory.trust != Trust.REVIEWED
_VERSIONS_PER_QUERY = 400


def context_memories(tx: Tx, scope_id: int) -> list[Memory]:
    """List the memories that make up the context, by key.

    Expired ones are included. Otherwise an expiry would show up as an uncommitted change.
    """
    is_task = Memory.role == MemoryRole.TASK
    is_project_fact = (Memory.role == MemoryRole.FACT) & Memory.category.in_(_PROJECT_CATEGORIES)
    statement = (
        select(Memory)
        .filter_by(scope_id=scope_id, status=ACTIVE)
        .where(_IS_UNREVIEWED, or_(is_task, is_project_fact))
        .order_by(Memory.key)
    )
    return list(tx.scalars(statement))


def current(tx: Tx, scope_id: int) -> State:
    return {memory.key: memories.wording_of(memory) for memory in context_memories(tx, scope_id)}


def current_versions(tx: Tx, scope_id: int) -> dict[str, int]:
    """Map the UUID of each memory in the context to its version. A commit stores this."""
    return {memory.uuid: memory.version for memory in context_memories(tx, scope_id)}


def current_digest(tx: Tx, scope_id: int) -> str:
    """Hash the context's versions, so that the result changes whenever the state does."""
    versions = current_versions(tx, scope_id)
    return digest(canonical_json(list(versions.items())))


def at_versions(tx: Tx, scope_id: int, versions: Mapping[str, int]) -> State:
    """Read the state that a commit names. What has since been purged or reviewed is left out."""
    state = {}
    for pairs in in_batches(versions.items(), _VERSIONS_PER_QUERY):
        uuids = [uuid for uuid, _ in pairs]
        statement = (
            select(Memory, MemoryVersion)
            .join(MemoryVersion)
            .where(Memory.scope_id == scope_id, _IS_UNREVIEWED, Memory.uuid.in_(uuids))
            .where(tuple_(Memory.uuid, MemoryVersion.version).in_(pairs))
        )
        for memory, version in tx.execute(statement):
            state[memory.key] = memories.wording_in(memory, version)
    return state


def differing_keys(before: State, after: State) -> list[str]:
    all_keys = before.keys() | after.keys()
    return sorted(key for key in all_keys if before.get(key) != after.get(key))


def restore(tx: Tx, scope_id: int, wanted: State, author: str, reason: str) -> list[str]:
    """Write new versions so that the locked scope's context is `wanted`. List the changed keys."""
    existing = {memory.key: memory for memory in context_memories(tx, scope_id)}
    before = {key: memories.wording_of(memory) for key, memory in existing.items()}
    changed_keys = []
    for key in differing_keys(before, wanted):
        if key not in existing and _is_in_use(tx, scope_id, key):
            # The key now belongs to a memory outside the context, such as a reviewed one.
            continue
        if key in wanted:
            memories.write(
                tx, scope_id, wanted[key], trust=Trust.ASSERTED, author=author, reason=reason
            )
        else:
            memories.deactivate(tx, existing[key], author=author, reason=reason)
        changed_keys.append(key)
    return changed_keys


def _is_in_use(tx: Tx, scope_id: int, key: str) -> bool:
    memory = memories.find(tx, scope_id, key)
    return memory is not None and memory.status == ACTIVE
