"""Find and delete the stored vectors and old embedding jobs that nothing needs any more."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, select, tuple_

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx, in_batches
from teamlore.ids import digest
from teamlore.jobs.models import JobStatus
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.memories.store import wording_of
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.scopes.models import ScopeIds
from teamlore.search import embedding_jobs
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, Embedding, EmbeddingProgress

# A vector is retired if it was made by another model than the configured one.
_RETIRED_REASON = "retired_model_or_dimensions"
# If this share of all vectors is retired, the model's name may be set wrongly.
_SUSPICIOUS_RETIRED_SHARE = 0.5
_HASHES_AT_ONCE = 20_000


class VectorKey(NamedTuple):
    model: str
    content_hash: str


class Artifact(Shape):
    """A vector that could be deleted, and why."""

    model: str
    content_hash: str
    reason: str
    # The memory or proposal that its text was part of, if that is known.
    source_id: str | None = None


@dataclass(frozen=True)
class Inventory:
    """The vectors in one page, and the old jobs, that could be deleted."""

    artifacts: list[Artifact]
    old_job_ids: list[str]
    running_jobs: int
    # The share of all vectors that is retired, if that is suspiciously large.
    mass_retired_share: float | None
    # Where the next page starts, if there may be one.
    continue_after: VectorKey | None

    def count_by_reason(self) -> Counter[str]:
        counts = Counter(artifact.reason for artifact in self.artifacts)
        if self.old_job_ids:
            counts["old_completed_job"] = len(self.old_job_ids)
        return counts


@dataclass(frozen=True)
class Batch:
    """The part of an inventory that is deleted at one time."""

    artifacts: list[Artifact]
    job_ids: list[str]
    # Whether the inventory has more that did not fit.
    has_more: bool


class Deleted(NamedTuple):
    vectors: int
    jobs: int


class _Origin(NamedTuple):
    """Why a text is no longer indexed, and what it was part of."""

    reason: str
    source_id: str | None


_UNKNOWN_ORIGIN = _Origin("orphan_source", None)


def take_inventory(
    tx: Tx,
    scope_ids: ScopeIds,
    *,
    whole_store: bool,
    after: VectorKey | None,
    limit: int,
    job_retention: timedelta,
) -> Inventory:
    """Look through `limit` vectors and as many jobs.

    A vector whose text is unknown cannot be traced to a scope. Only `whole_store` lists those.
    """
    keys = _read_keys(tx, after, limit)
    artifacts = _find_deletable(tx, keys, scope_ids, whole_store=whole_store)
    has_retired = any(artifact.reason == _RETIRED_REASON for artifact in artifacts)
    retired_share = _retired_share(tx) if has_retired else 0
    return Inventory(
        artifacts=artifacts,
        old_job_ids=embedding_jobs.succeeded_long_ago(tx, scope_ids, job_retention, limit),
        running_jobs=embedding_jobs.count(tx, scope_ids, [JobStatus.RUNNING]),
        mass_retired_share=retired_share if retired_share >= _SUSPICIOUS_RETIRED_SHARE else None,
        continue_after=keys[-1] if len(keys) == limit else None,
    )


def next_batch(inventory: Inventory, size: int, *, include_retired: bool) -> Batch:
    """Choose up to `size` things to delete: vectors first, and then jobs."""
    wanted = inventory.artifacts
    if not include_retired:
        wanted = [artifact for artifact in wanted if artifact.reason != _RETIRED_REASON]
    artifacts = wanted[:size]
    room_for_jobs = size - len(artifacts)
    job_ids = inventory.old_job_ids[:room_for_jobs]
    total = len(wanted) + len(inventory.old_job_ids)
    return Batch(artifacts, job_ids, has_more=total > size)


def reason_to_refuse(
    inventory: Inventory, *, force: bool, include_retired: bool, confirm_mass_retired: bool
) -> str | None:
    """Return an error code if deleting is unsafe now, or else None."""
    if inventory.running_jobs and not force:
        return "embedding_jobs_processing"
    if inventory.mass_retired_share and include_retired and not confirm_mass_retired:
        return "mass_retired_confirmation_required"
    return None


def delete_batch(tx: Tx, batch: Batch) -> Deleted:
    # Reset these models' progress, so that switching back to one embeds everything again.
    retired_models = {
        artifact.model for artifact in batch.artifacts if artifact.reason == _RETIRED_REASON
    }
    tx.execute_and_count(
        delete(EmbeddingProgress).where(EmbeddingProgress.model.in_(retired_models))
    )

    keys = [(artifact.model, artifact.content_hash) for artifact in batch.artifacts]
    vectors = tx.execute_and_count(
        delete(Embedding).where(tuple_(Embedding.model, Embedding.content_hash).in_(keys))
    )
    return Deleted(vectors, jobs=embedding_jobs.delete_jobs(tx, batch.job_ids))


def _read_keys(tx: Tx, after: VectorKey | None, limit: int) -> list[VectorKey]:
    columns = (Embedding.model, Embedding.content_hash)
    keys = select(*columns).order_by(*columns).limit(limit)
    if after:
        keys = keys.where(tuple_(*columns) > after)
    return [VectorKey(model, content_hash) for model, content_hash in tx.execute(keys)]


def _find_deletable(
    tx: Tx, keys: Sequence[VectorKey], scope_ids: ScopeIds, *, whole_store: bool
) -> list[Artifact]:
    content_hashes = {key.content_hash for key in keys}
    used_anywhere, used_here = _hashes_in_use(tx, content_hashes, scope_ids)
    origins = {}
    for text, origin in _former_texts(tx, scope_ids):
        for piece in chunks(text):
            origins[digest(piece)] = origin

    artifacts = []
    for model, content_hash in keys:
        belongs_here = content_hash in used_here or content_hash in origins
        if not (belongs_here or whole_store):
            continue
        origin = origins.get(content_hash, _UNKNOWN_ORIGIN)
        is_retired = tx.settings.embeds and model != tx.settings.embedding_model
        if is_retired or content_hash not in used_anywhere:
            artifacts.append(
                Artifact(
                    model=model,
                    content_hash=content_hash,
                    reason=_RETIRED_REASON if is_retired else origin.reason,
                    source_id=origin.source_id,
                )
            )
    return artifacts


def _hashes_in_use(
    tx: Tx, content_hashes: set[str], scope_ids: ScopeIds
) -> tuple[set[str], set[str]]:
    """Return those hashes that any chunk has, and those that a chunk of these scopes has."""
    used_anywhere = set()
    used_here = set()
    uses = select(Chunk.content_hash, Chunk.scope_id.in_(scope_ids)).distinct()
    for batch in in_batches(content_hashes, _HASHES_AT_ONCE):
        for content_hash, is_here in tx.execute(uses.where(Chunk.content_hash.in_(batch))):
            used_anywhere.add(content_hash)
            if is_here:
                used_here.add(content_hash)
    return used_anywhere, used_here


def _former_texts(tx: Tx, scope_ids: ScopeIds) -> Iterator[tuple[str, _Origin]]:
    """Yield what was once indexed: the decided proposals, and the earlier versions of memories."""
    decided = select(Proposal).where(
        Proposal.scope_id.in_(scope_ids), Proposal.status != ProposalStatus.PENDING
    )
    for proposal in tx.scalars(decided):
        origin = _Origin(f"candidate_{proposal.status}", proposal.uuid)
        yield wording_of(proposal).searchable(), origin

    earlier_versions = (
        select(Memory, MemoryVersion)
        .join(MemoryVersion)
        .where(Memory.scope_id.in_(scope_ids), MemoryVersion.version < Memory.version)
    )
    for memory, old in tx.execute(earlier_versions):
        wording = replace(wording_of(memory), title=old.title, content=old.content, tags=old.tags)
        reason = "content_hash_mismatch" if memory.status == ACTIVE else "inactive_memory"
        yield wording.searchable(), _Origin(reason, memory.uuid)


def _retired_share(tx: Tx) -> float:
    is_retired = Embedding.model != tx.settings.embedding_model
    retired, total = tx.execute(select(func.count().filter(is_retired), func.count())).one()
    return retired / total if total else 0
