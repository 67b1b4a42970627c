"""Count and delete the vectors of erased text. Both scan every chunk, so hold no scope's lock."""

from collections.abc import Sequence

from sqlalchemy import func, select

from teamlore.db.database import Database, Tx, in_batches
from teamlore.erasure.plans import Plan
from teamlore.search import embeddings
from teamlore.search.models import Chunk, Embedding

_HASHES_AT_ONCE = 20_000


def count(tx: Tx, counted: Sequence[Plan], plans: Sequence[Plan]) -> int:
    """Count the vectors of the chunks in `counted` whose text no chunk has after all the `plans`.

    It gives the same number before the purge, and between its commit and `delete_unused`.
    """
    hashes = {content_hash for plan in counted for content_hash in plan.chunks.values()}
    removed_ids = {chunk_id for plan in plans for chunk_id in plan.chunks}
    newest_id = max((plan.newest_chunk_id for plan in plans), default=0)
    older_chunks = select(Chunk.id, Chunk.content_hash).where(Chunk.id <= newest_id)
    total = 0
    for batch in in_batches(hashes, _HASHES_AT_ONCE):
        holders = tx.execute(older_chunks.where(Chunk.content_hash.in_(batch)))
        still_used = {chunk.content_hash for chunk in holders if chunk.id not in removed_ids}
        is_unused = Embedding.content_hash.in_(set(batch) - still_used)
        total += tx.scalars(select(func.count()).where(is_unused)).one()
    return total


def delete_unused(database: Database) -> None:
    """Delete the vectors that no chunk has, which include those of memories' earlier versions."""
    with database.write() as tx:
        # Two at once could lock the same rows in different orders.
        tx.lock("unused vectors")
        embeddings.delete_unused(tx)
