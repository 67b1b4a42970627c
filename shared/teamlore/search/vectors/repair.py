"""Fill a Qdrant server that was lost, replaced or newly set, from the vectors in SQL."""

from typing import TYPE_CHECKING

from sqlalchemy import select

from teamlore.db.database import Database
from teamlore.logs import log
from teamlore.search import embeddings
from teamlore.search.models import Chunk, EmbeddingProgress, Source, Stream
from teamlore.search.vectors.store import RequestRefused

if TYPE_CHECKING:
    from teamlore.search.vectors.server import ServerStore


def refill(database: Database, store: "ServerStore") -> None:
    """Copy to the server what it lacks. It embeds nothing, and is harmless to repeat."""
    model = database.settings.embedding_model
    with database.read() as tx:
        all_progress = tx.scalars(select(EmbeddingProgress).filter_by(model=model)).all()
    refusals = []
    for progress in all_progress:
        stream = Stream(progress.scope_id, Source(progress.source))
        try:
            _refill_stream(database, store, stream, progress.through_chunk_id)
        except RequestRefused as refusal:
            # Otherwise one scope would keep every later one empty, sweep after sweep.
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


def _refill_stream(database: Database, store: "ServerStore", stream: Stream, through: int) -> None:
    embedded = embeddings.chunks_after(stream, 0).where(Chunk.id <= through)
    with database.read() as tx:
        expected = embeddings.count_chunks(tx, embedded)
    if store.count(stream.scope_id, stream.source) > expected:
        _drop_orphans(database, store, stream)
    if store.count(stream.scope_id, stream.source) >= expected:
        return

    source_name = stream.source.name.lower()
    log.warning("vectors_rebuilt", scope=stream.scope_id, source=source_name, points=expected)
    model = database.settings.embedding_model
    position = 0
    while True:
        with database.read() as tx:
            points = embeddings.points_after(tx, model, stream, position, through)
        if not points:
            return
        store.upsert(points)
        position = points[-1].chunk_id


def _drop_orphans(database: Database, store: "ServerStore", stream: Stream) -> None:
    """Delete the points of text that was replaced or erased."""
    # List the points before the chunks, so that a new chunk's point never looks like an orphan.
    point_ids = store.chunk_ids(stream.scope_id, stream.source)
    with database.read() as tx:
        chunk_ids = tx.scalars(embeddings.chunks_after(stream, 0).with_only_columns(Chunk.id))
        orphan_ids = point_ids.difference(chunk_ids)
    store.delete(orphan_ids)
