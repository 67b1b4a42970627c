"""What a context commit holds: tasks, capsules, project facts and decisions.

A commit names versions, which never change. So it holds their content, within reach of a purge.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from sqlalchemy import or_, select, tuple_

from teamlore.common import task_text
from teamlore.continuity import tasks
from teamlore.db.database import Tx, in_batches
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, MemoryVersion, Trust
from teamlore.memories.store import Wording

# By key.
State = dict[str, Wording]
Side = Literal["source", "target"]


def held(tx: Tx, scope_id: int) -> list[Memory]:
    """Reviewed memory is the whole team's, and no switch touches it."""
    is_of_the_project = (Memory.role == MemoryRole.FACT) & Memory.category.in_(
        tasks.PROJECT_CATEGORIES
    )
    found = select(Memory).filter_by(scope_id=scope_id, status=ACTIVE)
    own = found.where(
        Memory.trust != Trust.REVIEWED, or_(Memory.role == MemoryRole.TASK, is_of_the_project)
    )
    return list(tx.scalars(own.order_by(Memory.key)))


def current(tx: Tx, scope_id: int) -> State:
    return {each.key: memories.wording_of(each) for each in held(tx, scope_id)}


def at(tx: Tx, scope_id: int, versions: Mapping[str, int]) -> State:
    """`versions` are by UUID. What has since been purged or reviewed is left out."""
    found = select(Memory, MemoryVersion).filter_by(scope_id=scope_id).join(MemoryVersion)
    found = found.where(Memory.trust != Trust.REVIEWED)
    return {
        memory.key: memories.wording_in(memory, version)
        for batch in in_batches(versions.items(), 400)
        for memory, version in tx.execute(
            found.where(
                Memory.uuid.in_(dict(batch)), tuple_(Memory.uuid, MemoryVersion.version).in_(batch)
            )
        )
    }


def differing(one: State, other: State) -> list[str]:
    return sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key))


def restore(tx: Tx, scope_id: int, wanted: State, author: str, reason: str) -> list[str]:
    """Under the scope's lock, as new versions. Returns the keys that changed."""
    now = {each.key: each for each in held(tx, scope_id)}
    changed = differing({key: memories.wording_of(each) for key, each in now.items()}, wanted)
    # A key that has since become another kind of memory is no longer the context's.
    others = (memories.find(tx, scope_id, key) for key in changed if key not in now)
    taken = {each.key for each in others if each and each.status == ACTIVE}
    changed = [key for key in changed if key not in taken]
    for key in changed:
        if key in wanted:
            memories.write(
                tx, scope_id, wanted[key], trust=Trust.ASSERTED, author=author, reason=reason
            )
        else:
            memories.deactivate(tx, now[key], author=author, reason=reason)
    return changed


def merged(
    base: State, target: State, source: State, prefer: Side | None
) -> tuple[State, list[dict[str, str | None]]]:
    """The state, and what both sides changed. A task merges part by part."""
    result: State = {}
    conflicts: list[dict[str, str | None]] = []

    def choose(name: str, old: str | None, ours: str | None, theirs: str | None) -> bool:
        """Whether the source's is taken."""
        if ours == old or theirs in (old, ours):
            return ours == old
        conflicts.append({"key": name, "target": ours, "source": theirs})
        return prefer == "source"

    for key in sorted(target.keys() | source.keys()):
        old, ours, theirs = sides = [each.get(key) for each in (base, target, source)]
        if ours and theirs and ours.category == tasks.TASK and old not in (ours, theirs):
            parts = [task_text.parse(each.content if each else "") for each in sides]
            joined = {}
            for heading in dict.fromkeys([*parts[1], *parts[2]]):
                texts = ("\n".join(each.get(heading, [])) for each in parts)
                joined[heading] = parts[1 + choose(f"{key}, {heading}", *texts)].get(heading, [])
            result[key] = replace(ours, content=task_text.render(joined))
        elif (
            kept := theirs
            if choose(key, *(each.searchable() if each else None for each in sides))
            else ours
        ):
            result[key] = kept
    return result, conflicts
