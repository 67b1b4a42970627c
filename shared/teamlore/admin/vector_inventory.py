"""Stored vectors that nothing needs any more, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import Select, delete, func, select, tuple_

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx, in_batches
from teamlore.ids import digest
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.memories.store import wording_of
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, Embedding, EmbeddingProgress

RETIRED = "retired_model_or_dimensions"
Position = tuple[str, str]


class Artifact(Shape):
    model: str
    content_hash: str
    reason: str
    source_id: str | None = None


def page(tx: Tx, after: Position | None, limit: int) -> list[Position]:
    key = (Embedding.model, Embedding.content_hash)
    found = select(*key).order_by(*key).limit(limit)
    rows = tx.execute(found.where(tuple_(*key) > after) if after else found)
    return [(model, content_hash) for model, content_hash in rows]


def needless(
    tx: Tx, rows: Sequence[Position], scope_ids: Select[int], *, whole_store: bool
) -> list[Artifact]:
    """A vector with no known text has no known scope, so only a look at the whole store has it."""
    used: dict[str, bool] = {}
    for batch in in_batches({content_hash for _, content_hash in rows}, 20_000):
        holders = select(Chunk.content_hash, Chunk.scope_id.in_(scope_ids)).distinct()
        for content_hash, is_here in tx.execute(holders.where(Chunk.content_hash.in_(batch))):
            used[content_hash] = used.get(content_hash) or bool(is_here)
    former = {
        digest(piece): (reason, source_id)
        for text, reason, source_id in _former_texts(tx, scope_ids)
        for piece in chunks(text)
    }
    found = []
    for model, content_hash in rows:
        reason, source_id = former.get(content_hash, ("orphan_source", None))
        is_retired = tx.settings.embeds and model != tx.settings.embedding_model
        is_known = whole_store or source_id or used.get(content_hash)
        if is_known and (is_retired or content_hash not in used):
            why = RETIRED if is_retired else reason
            found.append(
                Artifact(model=model, content_hash=content_hash, reason=why, source_id=source_id)
            )
    return found


def retired_share(tx: Tx) -> float:
    is_retired = Embedding.model != tx.settings.embedding_model
    retired, total = tx.execute(select(func.count().filter(is_retired), func.count())).one()
    return retired / total if total and tx.settings.embeds else 0


def delete_artifacts(tx: Tx, artifacts: Sequence[Artifact]) -> int:
    # Going back to such a model must embed again.
    models = {each.model for each in artifacts if each.reason == RETIRED}
    tx.rows_changed(delete(EmbeddingProgress).where(EmbeddingProgress.model.in_(models)))
    keys = [(each.model, each.content_hash) for each in artifacts]
    return tx.rows_changed(
        delete(Embedding).where(tuple_(Embedding.model, Embedding.content_hash).in_(keys))
    )


def _former_texts(tx: Tx, scope_ids: Select[int]) -> Iterator[tuple[str, str, str]]:
    decided = select(Proposal).where(Proposal.status != ProposalStatus.PENDING)
    for proposal in tx.scalars(decided.where(Proposal.scope_id.in_(scope_ids))):
        yield wording_of(proposal).searchable(), f"candidate_{proposal.status}", proposal.uuid
    replaced = select(Memory, MemoryVersion).join(MemoryVersion)
    replaced = replaced.where(
        Memory.scope_id.in_(scope_ids), MemoryVersion.version < Memory.version
    )
    for memory, old in tx.execute(replaced):
        wording = replace(wording_of(memory), title=old.title, content=old.content, tags=old.tags)
        reason = "content_hash_mismatch" if memory.status == ACTIVE else "inactive_memory"
        yield wording.searchable(), reason, memory.uuid
