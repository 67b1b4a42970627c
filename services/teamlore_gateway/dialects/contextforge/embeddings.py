"""Embedding jobs. With no scope, these cover every scope that the caller may read."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.inert import constant, no_effect
from teamlore.common.shapes import Shape
from teamlore.erasure import copies
from teamlore.jobs.models import Job, JobStatus
from teamlore.scopes.models import ScopeIds
from teamlore.search import embedding_jobs
from teamlore_gateway.arguments import Count, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import JobView

_JOBS_REPORTED = 50
_LEASES_EXPIRE = "The workers queue a stalled job again when its lease expires."
# ContextForge's names for the statuses of embedding jobs.
_STATUS_NAMES: dict[str, str] = {
    JobStatus.QUEUED: "pending",
    JobStatus.PARKED: "pending",
    JobStatus.RUNNING: "processing",
    JobStatus.SUCCEEDED: "completed",
    JobStatus.FAILED: "failed",
    JobStatus.CANCELLED: "failed",
}


class ListEmbeddingJobs(ScopedPageRequest):
    status: Literal["pending", "processing", "completed", "failed"] | None = None


@operation(Capability.READ, FOR_OPERATORS)
def list_embedding_jobs(call: Call, request: ListEmbeddingJobs) -> list[JobView] | Page[JobView]:
    """List embedding jobs, newest first. One job embeds the next texts of a whole scope."""
    statuses = list(_STATUS_NAMES)
    if request.status:
        statuses = [status for status in statuses if _STATUS_NAMES[status] == request.status]
    jobs = embedding_jobs.newest_first(call.named_or_visible_scope_ids(request), statuses)
    return page_of(call.tx, request, "embedding_jobs", jobs, lambda job: _view(call, job))


class InBatches(Scoped):
    batch_size: Annotated[Count, no_effect("The workers choose their own batch size.")] = 32


class ProcessEmbeddingJobs(InBatches):
    limit: Annotated[int, Field(ge=1, le=500)] = _JOBS_REPORTED
    retry_failed: bool = False
    stale_after_ms: Annotated[int, Field(ge=0), no_effect(_LEASES_EXPIRE)] = 600_000


class Embedded(Shape):
    processed: int = 0
    embedded: int = 0
    failed: int = 0
    no_op: bool = True
    stale_reset: Annotated[int, constant(f"It is 0. {_LEASES_EXPIRE}")] = 0
    queued: int = 0
    jobs: list[JobView] = Field(default_factory=list)
    reason: str | None = None


@operation(Capability.OPERATOR, FOR_OPERATORS)
async def process_embedding_jobs(call: Call, request: ProcessEmbeddingJobs) -> Embedded:
    """Start on whatever lacks a vector now, wait, and report. Workers also do so by themselves."""
    if not call.settings.embeds:
        return Embedded(reason="embeddings_disabled")
    scope_ids = call.named_or_visible_scope_ids(request)
    if request.retry_failed:
        embedding_jobs.retry_failed(call.tx, scope_ids, request.limit)
    return await _embed_and_wait(call, scope_ids, request.limit)


class RebuildEmbeddings(InBatches):
    force: bool = Field(False, description="Discard the model's vectors everywhere, and pay again.")


@operation(Capability.OPERATOR, FOR_OPERATORS)
async def rebuild_embeddings(call: Call, request: RebuildEmbeddings) -> Embedded:
    """Embed whatever lacks a vector. Force only if the same model name now gives other vectors."""
    if not call.settings.embeds:
        return Embedded(reason="embeddings_disabled")
    if not request.force:
        return await _embed_and_wait(call, call.named_or_visible_scope_ids(request), _JOBS_REPORTED)

    call.principal.require_every_scope()
    embedding_jobs.discard_vectors(call.tx, call.backend.database)
    # The vector index is outside the database, so it is dropped only after the commit.
    call.commit()
    copies.drop_local_vectors(call.backend.database, call.backend.searcher.semantic)
    call.reopen_for_writing()
    # The vectors of every scope were discarded, so embed every scope again.
    return await _embed_and_wait(call, call.visible_scope_ids, _JOBS_REPORTED)


async def _embed_and_wait(call: Call, scope_ids: ScopeIds, jobs_reported: int) -> Embedded:
    started_at = call.tx.now()
    queued = embedding_jobs.start_now(call.tx, scope_ids)
    await call.wait_for_jobs(embedding_jobs.of_scopes(scope_ids))
    finished = embedding_jobs.finished_since(call.tx, scope_ids, started_at)
    results = [job.result for job in finished if job.result]
    failed = [job for job in finished if job.status == JobStatus.FAILED]
    return Embedded(
        processed=len(finished),
        embedded=sum(result.get("embedded", 0) for result in results),
        failed=len(failed),
        no_op=queued == 0,
        queued=queued,
        jobs=[_view(call, job) for job in finished[:jobs_reported]],
    )


def _view(call: Call, job: Job) -> JobView:
    view = JobView.of(call.tx, job)
    view.status = _STATUS_NAMES[job.status]
    return view
