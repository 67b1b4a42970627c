"""Fill a Qdrant server that was lost, replaced or newly set, from the vectors in SQL."""

from typing import TYPE_CHECKING

from sqlalchemy import func, select

from teamlore.db.database import Database
from teamlore.logs import log
from teamlore.search import embeddings
from teamlore.search.models import Chunk, EmbeddingProgress, Source

if TYPE_CHECKING:
    from teamlore.search.vectors.server import ServerStore


def refill(database: Database, store: "ServerStore") -> None:
    """It embeds nothing, and is harmless to repeat: a chunk's point never changes."""
    model = database.settings.embedding_model
    with database.read() as tx:
        streams = tx.scalars(select(EmbeddingProgress).filter_by(model=model)).all()
    for stream in streams:
        scope_id, source, through = stream.scope_id, Source(stream.source), stream.through_chunk_id
        held = embeddings.chunks_after(scope_id, source, 0).where(Chunk.id <= through)
        with database.read() as tx:
            expected = tx.scalar(held.with_only_columns(func.count()).order_by(None)) or 0
        if store.count(scope_id, source) > expected:
            _drop_strays(database, store, scope_id, source)
        if store.count(scope_id, source) >= expected:
            continue
        log.warning("vectors_rebuilt", scope=scope_id, source=source.name.lower(), points=expected)
        position = 0
        while True:
            with database.read() as tx:
                points = embeddings.points_after(tx, model, scope_id, source, position, through)
            if not points:
                break
            store.upsert(points)
            position = points[-1].chunk_id


def _drop_strays(database: Database, store: "ServerStore", scope_id: int, source: Source) -> None:
    """Points of replaced or erased text. They are listed first, so no new chunk's is among them."""
    points = store.chunk_ids(scope_id, source)
    with database.read() as tx:
        living = tx.scalars(
            embeddings.chunks_after(scope_id, source, 0).with_only_columns(Chunk.id)
        )
        strays = points.difference(living)
    store.delete(strays)
