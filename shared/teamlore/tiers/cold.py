"""The cold tier: memories that are out of search and briefings, and can be restored."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Database, Tx
from teamlore.memories import store as memories
from teamlore.memories.models import COLD, Memory, Trust
from teamlore.tiers import consolidation, hot, warm

# Small transactions, so that other writers are not held up.
_ROWS_AT_ONCE = 200


class Archived(NamedTuple):
    """How many rows of each tier were made cold."""

    hot: int
    warm: int


def latest(tx: Tx, scope_id: int, *, containing: str | None, limit: int) -> Sequence[Memory]:
    """List cold memories, most recently archived first. Case is ignored in `containing`."""
    statement = select(Memory).filter_by(scope_id=scope_id, status=COLD)
    if containing:
        statement = statement.where(Memory.content.icontains(containing, autoescape=True))
    statement = statement.order_by(Memory.updated_at.desc(), Memory.id.desc())
    return tx.scalars(statement.limit(limit)).all()


def archive_all(database: Database, scope_id: int, author: str) -> Archived:
    """Make every hot row cold, and every warm memory that is not reviewed.

    Each batch is committed on its own, so an error leaves the earlier batches cold.
    """
    hot_total = 0
    warm_total = 0
    while True:
        with database.write() as tx:
            batch = _archive_batch(tx, scope_id, author)
        hot_total += batch.hot
        warm_total += batch.warm
        if batch.hot < _ROWS_AT_ONCE and batch.warm < _ROWS_AT_ONCE:
            return Archived(hot_total, warm_total)


def _archive_batch(tx: Tx, scope_id: int, author: str) -> Archived:
    memories.lock_scope(tx, scope_id)
    hot_rows = hot.oldest(tx, scope_id, _ROWS_AT_ONCE)
    unreviewed = warm.in_scope(scope_id, tx.now()).where(Memory.trust != Trust.REVIEWED)
    warm_memories = tx.scalars(unreviewed.limit(_ROWS_AT_ONCE)).all()

    for event in hot_rows:
        consolidation.consolidate(tx, scope_id, [event], summary=None, status=COLD)
    for memory in warm_memories:
        memories.deactivate(tx, memory, status=COLD, author=author, reason="Cleared.")
    return Archived(len(hot_rows), len(warm_memories))
