"""Read a scope's reflections, and the procedures drawn from them."""

from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum

from sqlalchemy import Select, select

from teamlore.common.tokens import query_terms
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.models import Lineage, Memory, MemoryRole
from teamlore.sleep.models import Cycle

_MAX_PROCEDURES_SEARCHED = 1_000


class ReflectionLevel(IntEnum):
    """What a reflection was drawn from. It is stored in `Memory.importance`, to filter on."""

    ON_MEMORIES = 1
    ON_REFLECTIONS = 2


def level_of(reflection: Memory) -> int:
    """Return the reflection's `ReflectionLevel`. It can be any number if someone has edited it."""
    return reflection.importance


def reflections(
    tx: Tx, scope_id: int, now: datetime, *, limit: int, level: ReflectionLevel | None = None
) -> Sequence[Memory]:
    """List the scope's reflections, newest first."""
    statement = _with_role(scope_id, MemoryRole.REFLECTION, now)
    if level is not None:
        statement = statement.where(Memory.importance == level)
    return tx.scalars(statement.order_by(Memory.id.desc()).limit(limit)).all()


def last_reflection(tx: Tx, scope_id: int, now: datetime) -> Memory | None:
    newest = reflections(tx, scope_id, now, limit=1)
    return newest[0] if newest else None


def reflection_made_by(tx: Tx, cycle: Cycle) -> Memory | None:
    if "reflection_id" not in cycle.notes:
        return None
    return tx.get(Memory, cycle.notes["reflection_id"])


def procedures(
    tx: Tx, scope_id: int, now: datetime, *, limit: int, containing: str | None = None
) -> Sequence[Memory]:
    """List the scope's procedures, highest confidence first. Case is ignored in `containing`."""
    statement = _with_role(scope_id, MemoryRole.PROCEDURE, now)
    if containing:
        statement = statement.where(Memory.content.icontains(containing, autoescape=True))
    return tx.scalars(statement.order_by(Memory.confidence.desc(), Memory.id).limit(limit)).all()


def procedures_for(tx: Tx, scope_id: int, now: datetime, context: str, limit: int) -> list[Memory]:
    """List the procedures that share terms with `context`, those that share the most first."""
    context_terms = set(query_terms(context))
    shared_terms: dict[Memory, int] = {}
    for procedure in procedures(tx, scope_id, now, limit=_MAX_PROCEDURES_SEARCHED):
        if shared := context_terms.intersection(query_terms(procedure.content)):
            shared_terms[procedure] = len(shared)
    best_first = sorted(shared_terms, key=lambda procedure: shared_terms[procedure], reverse=True)
    return best_first[:limit]


def source_ids(tx: Tx, derived: Memory, role: MemoryRole) -> list[int]:
    """List the ids of the memories with this role that a reflection or procedure was drawn from."""
    sources = (
        select(Memory.id)
        .join(Lineage, Lineage.source == Memory.uuid)
        .where(Lineage.derived == derived.uuid, Memory.role == role)
        .order_by(Memory.id)
    )
    return list(tx.scalars(sources))


def _with_role(scope_id: int, role: MemoryRole, now: datetime) -> Select[Memory]:
    return select(Memory).filter_by(scope_id=scope_id, role=role).where(visibility.current(now))
