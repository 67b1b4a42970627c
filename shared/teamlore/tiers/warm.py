"""The warm tier is a scope's current facts, whoever wrote them. Sleep works on these alone."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Select, select

from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.review import proposals
from teamlore.review.models import Action

SUPERSEDED_REASON = "An agent added something that replaces it."
# MemForge's name for the mark in a memory's metadata.
_SUPERSEDED_MARK = "_superseded"
_SUPERSEDED_CONFIDENCE = 0.3


def condition(now: datetime) -> ColumnElement[bool]:
    """Match the warm memories. Tasks and mirrors are excluded, so each is safe to edit."""
    return visibility.current(now) & (Memory.role == MemoryRole.FACT)


def is_warm(memory: Memory, now: datetime) -> bool:
    return visibility.is_current(memory, now) and memory.role == MemoryRole.FACT


def in_scope(scope_id: int, now: datetime) -> Select[Memory]:
    """Select the scope's warm memories."""
    return select(Memory).where(Memory.scope_id == scope_id, condition(now))


def is_empty(tx: Tx, scope_id: int, now: datetime) -> bool:
    return not tx.scalar(select(in_scope(scope_id, now).exists()))


def highest_weighted(tx: Tx, scope_id: int, now: datetime, limit: int) -> Sequence[Memory]:
    statement = in_scope(scope_id, now).order_by(Memory.weight.desc(), Memory.id.desc())
    return tx.scalars(statement.limit(limit)).all()


def get_by_id(tx: Tx, scope_id: int, memory_id: int) -> Memory:
    """Return the scope's memory with this id, even if it is no longer warm."""
    memory = tx.scalar(select(Memory).filter_by(id=memory_id, scope_id=scope_id))
    if memory is None:
        raise _unknown_row(memory_id)
    return memory


def scope_holding(tx: Tx, scope_ids: Collection[int], memory_id: int) -> int:
    """Return the id of the one among these scopes that has the memory."""
    scope_id = tx.scalar(select(Memory.scope_id).filter_by(id=memory_id))
    if scope_id is None or scope_id not in scope_ids:
        raise _unknown_row(memory_id)
    return scope_id


def _unknown_row(memory_id: int) -> NotFound:
    return NotFound(f"This agent has no warm or cold row {memory_id}.", code="memory_not_found")


def mark_superseded(tx: Tx, memory: Memory, author: str) -> None:
    """Mark a memory that an agent says is replaced by a newer one, so that sleep evicts it.

    A reviewed memory gets a proposal instead. Callers hold the scope's lock.
    """
    wording = memories.wording_of(memory)
    if memory.trust == Trust.REVIEWED:
        proposals.propose_change(tx, memory, wording, author, SUPERSEDED_REASON, Action.DEACTIVATE)
    elif visibility.is_recallable(memory, tx.now()):
        metadata = memory.details.metadata | {_SUPERSEDED_MARK: True}
        memories.write(
            tx,
            memory.scope_id,
            replace(wording, details=memory.details.changed(metadata=metadata)),
            trust=Trust(memory.trust),
            author=author,
            reason=SUPERSEDED_REASON,
        )
        memory.confidence = min(memory.confidence, _SUPERSEDED_CONFIDENCE)


def is_marked_superseded(memory: Memory) -> bool:
    return bool(memory.details.metadata.get(_SUPERSEDED_MARK))
