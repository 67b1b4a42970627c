"""Embedding jobs. With no scope, these cover every scope that the caller may read."""

import contextlib
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import delete, select, true

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.erasure import copies
from teamlore.jobs import leases, ledger
from teamlore.jobs.kinds import Embed
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.scopes import epochs
from teamlore.search import embeddings
from teamlore.search.models import Embedding, EmbeddingProgress, IndexTotals
from teamlore.search.semantic import server_store
from teamlore_gateway.arguments import Count, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import OPERATOR, operation
from teamlore_gateway.views import JobView

# ContextForge's names for the states of these jobs.
_STATES: dict[str, str] = {
    JobStatus.QUEUED: "pending",
    JobStatus.PARKED: "pending",
    JobStatus.RUNNING: "processing",
    JobStatus.SUCCEEDED: "completed",
    JobStatus.FAILED: "failed",
    JobStatus.CANCELLED: "failed",
}
IS_EMBEDDING = Job.kind == Embed.kind


def _view(call: Call, job: Job) -> JobView:
    return JobView.of(call.tx, job).model_copy(update={"status": _STATES[job.status]})


class ListEmbeddingJobs(Paged):
    status: Literal["pending", "processing", "completed", "failed"] | None = None


@operation(Capability.READ, OPERATOR)
def list_embedding_jobs(call: Call, request: ListEmbeddingJobs) -> list[JobView] | Page[JobView]:
    """List embedding jobs, newest first. One job embeds the next texts of a whole scope."""
    wanted = [status for status, name in _STATES.items() if request.status in (None, name)]
    found = select(Job).where(IS_EMBEDDING, call.in_reach(Job.scope_id, request))
    return paginate(
        call.tx,
        request,
        "embedding_jobs",
        found.where(Job.status.in_(wanted)),
        lambda job: _view(call, job),
        by=Job.id,
        descending=True,
    )


class InBatches(Scoped):
    # Accepted for ContextForge's callers. The workers choose their batches.
    batch_size: Count = 32


class ProcessEmbeddingJobs(InBatches):
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    retry_failed: bool = False
    stale_after_ms: Annotated[int, Field(ge=0)] = 600_000


class Embedded(Shape):
    processed: int = 0
    embedded: int = 0
    failed: int = 0
    no_op: bool = True
    stale_reset: int = 0
    queued: int = 0
    jobs: list[JobView] = Field(default_factory=list)
    reason: str | None = None


@operation(Capability.OPERATOR, OPERATOR)
def process_embedding_jobs(call: Call, request: ProcessEmbeddingJobs) -> Embedded:
    """Start on whatever lacks a vector now, wait, and report. Workers also do so by themselves."""
    if not call.settings.embeds:
        return Embedded(reason="embeddings_disabled")
    own = (IS_EMBEDDING, call.in_reach(Job.scope_id, request))
    failed = select(Job).where(*own, Job.status == JobStatus.FAILED).limit(request.limit)
    for job in call.tx.scalars(failed).all() if request.retry_failed else []:
        ledger.retry(call.tx, job)
    return _run(call, request, request.limit)


class RebuildEmbeddings(InBatches):
    force: bool = Field(False, description="Discard the model's vectors everywhere, and pay again.")


@operation(Capability.OPERATOR, OPERATOR)
def rebuild_embeddings(call: Call, request: RebuildEmbeddings) -> Embedded:
    """Embed whatever lacks a vector. Force only if the same model name now gives other vectors."""
    if not call.settings.embeds:
        return Embedded(reason="embeddings_disabled")
    if request.force:
        call.principal.require_every_scope()
        _discard(call)
    # Vectors are shared between scopes, so all must get theirs back.
    return _run(call, Scoped() if request.force else request, 50)


def _discard(call: Call) -> None:
    database, model = call.backend.database, call.settings.embedding_model
    ledger.take_back_running(call.tx, IS_EMBEDDING)
    epochs.advance(call.tx, true())
    for table in (EmbeddingProgress, Embedding):
        call.tx.rows_changed(delete(table).filter_by(model=model))
    if call.settings.qdrant_url:
        with contextlib.closing(server_store(database)) as store:
            store.drop()
    call.commit()
    copies.drop_local_vectors(database, call.backend.searcher.semantic)
    call.reopen()


def _run(call: Call, request: Scoped, limit: int) -> Embedded:
    tx, model, started = call.tx, call.settings.embedding_model, call.tx.now()
    own = (IS_EMBEDDING, call.in_reach(Job.scope_id, request))
    leases.release_parked(tx, *own)
    embeddings.request_missing(tx, model, call.in_reach(IndexTotals.scope_id, request))
    queued = tx.scalars(select(Job.id).where(*own, Job.status.in_(UNFINISHED))).all()
    call.wait_until_idle(*own)
    ended = call.tx.scalars(select(Job).where(*own, Job.finished_at >= started)).all()
    return Embedded(
        processed=len(ended),
        embedded=sum((job.result or {}).get("embedded", 0) for job in ended),
        failed=sum(job.status == JobStatus.FAILED for job in ended),
        no_op=not queued,
        queued=len(queued),
        jobs=[_view(call, job) for job in ended[:limit]],
    )
