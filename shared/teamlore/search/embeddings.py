"""Which chunks have vectors, and the vectors themselves, in SQL."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Select, bindparam, delete, exists, func, or_, select

from teamlore.db.database import Tx
from teamlore.jobs import ledger
from teamlore.jobs.models import UNFINISHED, Job, Lane
from teamlore.jobs.payloads import Embed
from teamlore.providers.vectors import Vector
from teamlore.scopes.models import ScopeIds
from teamlore.search.models import (
    Chunk,
    Embedding,
    EmbeddingProgress,
    IndexTotals,
    Source,
    Stream,
)
from teamlore.search.vectors.store import Point

# For each stream, the id up to which every chunk has a vector.
Progress = dict[Stream, int]

_LITTLE_ENDIAN_FLOAT32 = "<f4"
# A small batch, because Qdrant Edge holds the GIL while it writes one.
_POINTS_AT_ONCE = 512

_PROGRESS = select(
    EmbeddingProgress.scope_id, EmbeddingProgress.source, EmbeddingProgress.through_chunk_id
).where(
    EmbeddingProgress.model == bindparam("model"),
    EmbeddingProgress.scope_id.in_(bindparam("scope_ids")),
)


class Coverage(NamedTuple):
    embedded: int
    total: int


def progress(tx: Tx, model: str, scope_ids: Sequence[int]) -> Progress:
    """Read how far these scopes are embedded. A stream with no vector yet is left out."""
    rows = tx.connection().execute(_PROGRESS, {"model": model, "scope_ids": scope_ids})
    return {Stream(scope_id, Source(source)): through for scope_id, source, through in rows}


def chunks_after(stream: Stream, chunk_id: int) -> Select[Chunk]:
    """Select the chunks of a stream that are newer than this one, oldest first."""
    return (
        select(Chunk)
        .where(Chunk.scope_id == stream.scope_id, Chunk.source == stream.source)
        .where(Chunk.id > chunk_id)
        .order_by(Chunk.id)
    )


def count_chunks(tx: Tx, chunks: Select[Chunk]) -> int:
    return tx.scalar(chunks.with_only_columns(func.count()).order_by(None)) or 0


def pending(tx: Tx, model: str, scope_id: int, limit: int) -> list[Chunk]:
    """List the next chunks to embed. Memories come first, so a backlog of turns delays none."""
    chunks: list[Chunk] = []
    for unembedded in _unembedded_by_source(tx, model, scope_id):
        chunks += tx.scalars(unembedded.limit(limit - len(chunks)))
    return chunks


def advance(tx: Tx, model: str, chunks: Sequence[Chunk]) -> None:
    """Record that what `pending` returned is embedded."""
    # The chunks are in id order, so the dict ends up with each stream's highest id.
    last_ids = {(chunk.scope_id, chunk.source): chunk.id for chunk in chunks}
    for (scope_id, source), through in last_ids.items():
        tx.execute(
            tx.upsert(EmbeddingProgress)
            .values(model=model, scope_id=scope_id, source=source, through_chunk_id=through)
            .on_conflict_do_update(
                index_elements=["model", "scope_id", "source"],
                set_={"through_chunk_id": through},
                where=EmbeddingProgress.through_chunk_id < through,
            )
        )


def load(tx: Tx, model: str, content_hashes: Collection[str]) -> dict[str, Vector]:
    """Read the vectors that are stored for any of these texts, by content hash."""
    rows = tx.execute(
        select(Embedding.content_hash, Embedding.vector).where(
            Embedding.model == model, Embedding.content_hash.in_(content_hashes)
        )
    )
    return {content_hash: _unpack(packed) for content_hash, packed in rows}


def points_after(tx: Tx, model: str, stream: Stream, after: int, through: int) -> list[Point]:
    """Read the next few points of a stream, between two chunk ids."""
    is_its_vector = (Embedding.model == model) & (Embedding.content_hash == Chunk.content_hash)
    rows = tx.execute(
        chunks_after(stream, after)
        .join(Embedding, is_its_vector)
        .where(Chunk.id <= through)
        .with_only_columns(Chunk.id, Embedding.vector)
        .limit(_POINTS_AT_ONCE)
    )
    return [
        Point(chunk_id, stream.scope_id, stream.source, _unpack(packed))
        for chunk_id, packed in rows
    ]


def save(tx: Tx, model: str, vectors: Mapping[str, Vector]) -> None:
    """Store vectors by content hash. One that is stored already stays as it is."""
    # Sorted, so that two scopes that share texts lock them in one order.
    rows = [
        {"model": model, "content_hash": content_hash, "vector": _pack(vectors[content_hash])}
        for content_hash in sorted(vectors)
    ]
    if rows:
        tx.connection().execute(tx.upsert(Embedding).on_conflict_do_nothing(), rows)


def delete_unused(tx: Tx) -> int:
    """Delete the vectors of texts that no chunk has, and count them. Scopes share vectors."""
    unused = select(Embedding.content_hash).except_(select(Chunk.content_hash))
    return tx.execute_and_count(delete(Embedding).where(Embedding.content_hash.in_(unused)))


def request_missing(tx: Tx, model: str, scope_ids: ScopeIds | None = None) -> None:
    """Queue a job for each scope that lacks vectors and has no unfinished embedding job.

    That happens when the model changes, or when a scope's last job failed.
    """
    has_job = exists().where(
        Job.scope_id == IndexTotals.scope_id, Job.kind == Embed.kind, Job.status.in_(UNFINISHED)
    )
    stalled = select(IndexTotals.scope_id).where(_is_behind(model), ~has_job)
    if scope_ids is not None:
        stalled = stalled.where(IndexTotals.scope_id.in_(scope_ids))
    for scope_id in tx.scalars(stalled.order_by(IndexTotals.scope_id)).all():
        ledger.request(tx, Embed(), ledger.JobOptions(lane=Lane.BULK), scope_id=scope_id)


def coverage(tx: Tx, model: str, scope_ids: ScopeIds) -> Coverage:
    """Count the chunks of these scopes that have a vector, and all of their chunks."""
    missing_by_source = [func.sum(_count_unembedded(model, source)) for source in Source]
    sums = select(func.sum(IndexTotals.chunks), *missing_by_source).where(
        IndexTotals.scope_id.in_(scope_ids)
    )
    total, *missing = (int(count or 0) for count in tx.execute(sums).one())
    return Coverage(embedded=max(total - sum(missing), 0), total=total)


def _count_unembedded(model: str, source: Source) -> ColumnElement[int]:
    """Count a source's chunks that have no vector, in the scope of an `IndexTotals` row."""
    unembedded = select(func.count()).where(
        Chunk.scope_id == IndexTotals.scope_id,
        Chunk.source == source,
        Chunk.id > _embedded_through(model, source),
    )
    return unembedded.scalar_subquery()


def _embedded_through(model: str, source: Source) -> ColumnElement[int]:
    """Select a source's progress, in the scope of an `IndexTotals` row."""
    through = select(EmbeddingProgress.through_chunk_id).where(
        EmbeddingProgress.model == model,
        EmbeddingProgress.scope_id == IndexTotals.scope_id,
        EmbeddingProgress.source == source,
    )
    return func.coalesce(through.correlate(IndexTotals).scalar_subquery(), 0)


def _unembedded_by_source(tx: Tx, model: str, scope_id: int) -> list[Select[Chunk]]:
    embedded_through = progress(tx, model, [scope_id])
    streams = [Stream(scope_id, source) for source in Source]
    return [chunks_after(stream, embedded_through.get(stream, 0)) for stream in streams]


def _is_behind(model: str) -> ColumnElement[bool]:
    """Match the `IndexTotals` of scopes whose newest chunk of some source has no vector."""
    conditions = []
    for source in Source:
        newest_id = select(func.max(Chunk.id)).where(
            Chunk.scope_id == IndexTotals.scope_id, Chunk.source == source
        )
        conditions.append(newest_id.scalar_subquery() > _embedded_through(model, source))
    return or_(*conditions)


def _pack(vector: Vector) -> bytes:
    return vector.astype(_LITTLE_ENDIAN_FLOAT32).tobytes()


def _unpack(packed: bytes) -> Vector:
    return np.frombuffer(packed, _LITTLE_ENDIAN_FLOAT32)
