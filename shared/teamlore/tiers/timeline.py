"""List a scope's memories in the order that they were stated."""

from datetime import datetime, timedelta

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.entries import stated_at
from teamlore.memories.models import Memory, MemoryRole
from teamlore.search.models import Chunk, Source

# The longest period that a memory can cover: 50 hot rows, each within an hour of the previous.
_MAX_SPAN = timedelta(days=3)
_ROWS_AT_ONCE = 500


def began_at(memory: Memory) -> datetime:
    """Return when the period that a memory covers began. It ends at `stated_at`."""
    return memory.details.time_start or stated_at(memory)


def memory_ids(
    tx: Tx, scope_id: int, *, since: datetime | None, until: datetime | None, limit: int
) -> list[int]:
    """List the ids of the memories whose period overlaps this one, ordered by when they end."""
    # A memory's end is only in its JSON, but the search index has it as a column, to the second.
    statement = (
        select(Memory)
        .join(Chunk, (Chunk.source == Source.MEMORY) & (Chunk.source_id == Memory.id))
        .where(
            Chunk.scope_id == scope_id,
            visibility.recallable(utc_now()),
            Memory.role != MemoryRole.PROCEDURE,
        )
        .order_by(Chunk.unix_time, Memory.id)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    if since:
        statement = statement.where(Chunk.unix_time >= int(since.timestamp()))

    ids: list[int] = []
    for memory in tx.scalars(statement):
        if len(ids) == limit:
            break
        # A memory that ends this late began after `until`, and so did all that follow it.
        if until and stated_at(memory) > until + _MAX_SPAN:
            break
        # A memory comes up once for each of its chunks.
        if memory.id not in ids and _overlaps(memory, since, until):
            ids.append(memory.id)
    return ids


def _overlaps(memory: Memory, since: datetime | None, until: datetime | None) -> bool:
    ended_too_early = since is not None and stated_at(memory) < since
    began_too_late = until is not None and began_at(memory) > until
    return not ended_too_early and not began_too_late
