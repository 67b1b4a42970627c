"""The rules for which memories can be read and changed. Every reader and writer uses them.

- A memory is **current** if it is active and has not expired.
- It is **recallable** if it is current and is knowledge. A task is not knowledge: it is the state
  of one branch's work, and has operations of its own.
- It is **editable** unless it mirrors a repo's Markdown notes, which are changed in their file.

Each rule comes as a condition for a query, and as a test of a memory that is already loaded.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, or_, select, union_all

from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.memories.models import ACTIVE, Memory, MemoryRole

# Built once, because every search runs it. It is a UNION, so that each half can use its own index.
_IN_SCOPES = select(Memory.id).where(Memory.scope_id.in_(bindparam("scope_ids", expanding=True)))
_NOT_RECALLABLE = union_all(
    _IN_SCOPES.where(Memory.expires_at <= bindparam("now")),
    _IN_SCOPES.where(Memory.role == MemoryRole.TASK),
)


def current(now: datetime) -> ColumnElement[bool]:
    """Match the memories that are active and have not expired."""
    has_not_expired = or_(Memory.expires_at.is_(None), Memory.expires_at > now)
    return (Memory.status == ACTIVE) & has_not_expired


def knowledge() -> ColumnElement[bool]:
    """Match every memory but the tasks, whatever its status."""
    return Memory.role != MemoryRole.TASK


def recallable(now: datetime) -> ColumnElement[bool]:
    """Match the memories that a search, a briefing or a list may hand to an agent."""
    return current(now) & knowledge()


def is_current(memory: Memory, now: datetime) -> bool:
    has_expired = memory.expires_at is not None and memory.expires_at <= now
    return memory.status == ACTIVE and not has_expired


def is_recallable(memory: Memory, now: datetime) -> bool:
    return is_current(memory, now) and memory.role != MemoryRole.TASK


def is_editable(memory: Memory) -> bool:
    return memory.role != MemoryRole.MIRROR


def require_editable(memory: Memory) -> None:
    if not is_editable(memory):
        raise not_editable(memory)


def not_editable(memory: Memory) -> Conflict:
    return Conflict(
        f"{memory.key!r} mirrors the repo's Markdown notes. Change the file instead.",
        code="read_only_mirror",
    )


def hidden_from_search(tx: Tx, scope_ids: Collection[int]) -> list[int]:
    """List the ids of the memories that the search index may hold, but that are not recallable."""
    parameters = {"scope_ids": list(scope_ids), "now": utc_now()}
    return list(tx.connection().scalars(_NOT_RECALLABLE, parameters))
