"""Put what a reviewer decides in the audit log, whichever operation they do it with.

It looks at the rows that a transaction is about to write, so a new way to review is logged too.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import event, inspect

from teamlore.access import audit_log
from teamlore.access.principal import Principal
from teamlore.db.base import Base
from teamlore.db.database import Tx
from teamlore.memories.models import Memory, MemoryRole, MemoryVersion, Trust
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope

# Agents and checkouts keep these up to date, and nobody reviews them.
_UNREVIEWED_ROLES = (MemoryRole.TASK, MemoryRole.MIRROR)


class _Review(NamedTuple):
    scope_id: int
    subject: str


def watch(tx: Tx, reviewer: Principal, action: str) -> None:
    """Record each review that this transaction makes, under the name `action`."""

    def record_reviews(*_: object) -> None:
        for review in list(_unflushed_reviews(tx, reviewer.name)):
            audit_log.record(tx, reviewer, action, scope_id=review.scope_id, subject=review.subject)

    event.listen(tx, "before_flush", record_reviews)


def _unflushed_reviews(tx: Tx, reviewer_name: str) -> Iterator[_Review]:
    # Rules and models write in a person's call too, but under names of their own.
    for row in tx.new:
        if isinstance(row, MemoryVersion) and row.author == reviewer_name:
            memory = tx.get_one(Memory, row.memory_id)
            if _is_a_review(memory, row):
                subject = f"memory {memory.uuid} version {row.version}: {row.status}, {row.trust}"
                yield _Review(memory.scope_id, subject)
    for row in tx.dirty:
        if isinstance(row, Proposal):
            if _has_changed(row, "reviewed_at") and row.reviewer == reviewer_name:
                yield _Review(row.scope_id, f"proposal {row.uuid}: {row.status}")
        elif isinstance(row, Scope) and _has_changed(row, "reviewed_only"):
            setting = "on" if row.reviewed_only else "off"
            yield _Review(row.id, f"reviewed only: {setting}")


def _is_a_review(memory: Memory, version: MemoryVersion) -> bool:
    """Say whether a reviewer's version approves or changes a memory, and does not just add one."""
    if memory.role in _UNREVIEWED_ROLES:
        return False
    return version.version > 1 or version.trust == Trust.REVIEWED


def _has_changed(row: Base, attribute: str) -> bool:
    return inspect(row).attrs[attribute].history.has_changes()
