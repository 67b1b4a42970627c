"""Which chunks have vectors, and the vectors themselves, in SQL."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from sqlalchemy import ColumnElement, Select, bindparam, delete, exists, func, or_, select

from teamlore.db.database import Tx
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Embed
from teamlore.jobs.models import UNFINISHED, Job, Lane
from teamlore.providers.vectors import Vector
from teamlore.search.models import Chunk, Embedding, EmbeddingProgress, IndexTotals, Source
from teamlore.search.vectors.store import Point

# By scope and source, the id up to which every chunk has a vector.
Progress = dict[tuple[int, Source], int]

_PROGRESS = select(
    EmbeddingProgress.scope_id, EmbeddingProgress.source, EmbeddingProgress.through_chunk_id
).where(
    EmbeddingProgress.model == bindparam("name"),
    EmbeddingProgress.scope_id.in_(bindparam("scopes")),
)


def progress(tx: Tx, model: str, scope_ids: Sequence[int]) -> Progress:
    rows = tx.connection().execute(_PROGRESS, {"name": model, "scopes": scope_ids})
    return {(scope_id, Source(source)): through for scope_id, source, through in rows}


def chunks_after(scope_id: int, source: Source, chunk_id: int) -> Select[Chunk]:
    return (
        select(Chunk)
        .where(Chunk.scope_id == scope_id, Chunk.source == source, Chunk.id > chunk_id)
        .order_by(Chunk.id)
    )


def pending(tx: Tx, model: str, scope_id: int, limit: int) -> list[Chunk]:
    """The next chunks to embed. Memories come first, so a backlog of evidence cannot delay them."""
    done = progress(tx, model, [scope_id])
    chunks: list[Chunk] = []
    for source in Source:
        after = chunks_after(scope_id, source, done.get((scope_id, source), 0))
        chunks += tx.scalars(after.limit(limit - len(chunks)))
    return chunks


def advance(tx: Tx, model: str, chunks: Sequence[Chunk]) -> None:
    """Record that what `pending` returned is embedded."""
    reached = {(chunk.scope_id, chunk.source): chunk.id for chunk in chunks}
    for (scope_id, source), through in reached.items():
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
    rows = tx.execute(
        select(Embedding.content_hash, Embedding.vector).where(
            Embedding.model == model, Embedding.content_hash.in_(content_hashes)
        )
    )
    return {content_hash: np.frombuffer(packed, "<f4") for content_hash, packed in rows}


def points_after(
    tx: Tx, model: str, scope_id: int, source: Source, position: int, through: int
) -> list[Point]:
    """The next few. Edge holds the GIL while it writes them."""
    rows = tx.execute(
        chunks_after(scope_id, source, position)
        .join(
            Embedding, (Embedding.model == model) & (Embedding.content_hash == Chunk.content_hash)
        )
        .where(Chunk.id <= through)
        .with_only_columns(Chunk.id, Embedding.vector)
        .limit(512)
    )
    return [Point(id_, scope_id, source, np.frombuffer(packed, "<f4")) for id_, packed in rows]


def save(tx: Tx, model: str, vectors: Mapping[str, Vector]) -> None:
    # Sorted, so that two scopes that share texts lock them in one order.
    rows = [
        {"model": model, "content_hash": content_hash, "vector": vector.astype("<f4").tobytes()}
        for content_hash, vector in sorted(vectors.items(), key=lambda item: item[0])
    ]
    if rows:
        tx.connection().execute(tx.upsert(Embedding).on_conflict_do_nothing(), rows)


def delete_unused(tx: Tx) -> int:
    """Vectors belong to texts and not to scopes, so one goes only with its last chunk."""
    unused = select(Embedding.content_hash).except_(select(Chunk.content_hash))
    return tx.rows_changed(delete(Embedding).where(Embedding.content_hash.in_(unused)))


def request_missing(tx: Tx, model: str, *conditions: ColumnElement[bool]) -> None:
    """Restart scopes that are behind with no job: the model changed, or their last job failed."""
    has_job = exists().where(
        Job.scope_id == IndexTotals.scope_id, Job.kind == Embed.kind, Job.status.in_(UNFINISHED)
    )
    for scope_id in tx.scalars(
        select(IndexTotals.scope_id)
        .where(_is_behind(model), ~has_job, *conditions)
        .order_by("scope_id")
    ).all():
        ledger.request(tx, Embed(), ledger.JobOptions(lane=Lane.BULK), scope_id=scope_id)


def coverage(tx: Tx, model: str, scope_ids: Select[int]) -> tuple[int, int]:
    """How many chunks have a vector, and how many there are."""
    wanted = IndexTotals.scope_id.in_(scope_ids)
    total = int(tx.scalar(select(func.sum(IndexTotals.chunks)).where(wanted)) or 0)
    missing = 0
    for scope_id in tx.scalars(select(IndexTotals.scope_id).where(wanted, _is_behind(model))).all():
        done = progress(tx, model, [scope_id])
        for source in Source:
            after = chunks_after(scope_id, source, done.get((scope_id, source), 0))
            missing += tx.scalar(after.with_only_columns(func.count()).order_by(None)) or 0
    return max(total - missing, 0), total


def _is_behind(model: str) -> ColumnElement[bool]:
    behind = []
    for source in Source:
        newest = select(func.max(Chunk.id)).where(
            Chunk.scope_id == IndexTotals.scope_id, Chunk.source == source
        )
        done = select(EmbeddingProgress.through_chunk_id).where(
            EmbeddingProgress.model == model,
            EmbeddingProgress.scope_id == IndexTotals.scope_id,
            EmbeddingProgress.source == source,
        )
        behind.append(newest.scalar_subquery() > func.coalesce(done.scalar_subquery(), 0))
    return or_(*behind)
