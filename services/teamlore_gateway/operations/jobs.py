"""Looking at jobs, and what every submission has in common."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict, NotFound
from teamlore.evidence.models import Session
from teamlore.ids import canonical_json, digest
from teamlore.jobs import leases, ledger
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore_gateway.arguments import RARE, Integer, Name, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, OPERATOR, operation
from teamlore_gateway.views import JOB_OPERATIONS, JobView

Kind = Literal[
    "distill_checkpoint",
    "audit_memory_candidates",
    "distill",
    "audit",
    "embed",
    "consolidate",
    "sleep",
]
_KINDS = {name: kind for kind, name in JOB_OPERATIONS.items()}


class JobArguments(Request):
    idempotency_key: Name | None = None
    max_attempts: Annotated[int, Field(ge=1, le=25), RARE] = 3
    priority: Annotated[Integer, RARE] = 0
    retry_failed: bool = False
    # Accepted for ContextForge's callers. The submitter comes from the token.
    submitted_by: Annotated[Name | None, RARE] = None

    def job_options(self, call: Call, request: Scoped) -> ledger.JobOptions:
        # The scope is part of the key already, however it was spelt.
        ignored = {*Scoped.model_fields, "retry_failed", "submitted_by"}
        asked = request.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
        return ledger.JobOptions(
            priority=self.priority,
            max_attempts=self.max_attempts,
            submitted_by=call.principal.name,
            idempotency_key=self.idempotency_key,
            request_hash=digest(canonical_json(asked)) if self.idempotency_key else None,
        )


class Submitted(Shape):
    job_id: str
    status: str
    deduplicated: bool
    requeued: bool
    job: JobView

    @classmethod
    def of(
        cls, call: Call, job: Job, *, deduplicated: bool = False, requeued: bool = False
    ) -> Self:
        return cls(
            job_id=job.id,
            status=job.status,
            deduplicated=deduplicated,
            requeued=requeued,
            job=JobView.of(call.tx, job),
        )


def reuse(call: Call, job: Job, options: JobArguments) -> Submitted:
    requeued = (
        options.retry_failed and job.status == JobStatus.FAILED and ledger.retry(call.tx, job)
    )
    return Submitted.of(call, job, deduplicated=True, requeued=requeued)


class GetJob(Scoped):
    job_id: Name


@operation(Capability.READ, AGENT)
def get_job(call: Call, request: GetJob) -> JobView:
    """The status, result or error of a submitted job."""
    return JobView.of(call.tx, _job(call, request))


class ListJobs(Paged):
    operation: Kind | None = None
    status: JobStatus | None = None
    session_id: Name | None = None
    checkpoint_id: Name | None = None
    batch_id: Name | None = None
    order: Literal["asc", "desc"] = "desc"


@operation(Capability.READ, OPERATOR)
def list_jobs(call: Call, request: ListJobs) -> list[JobView] | Page[JobView]:
    """List jobs, in one scope or in all. Filter by status to find failed or parked ones."""
    filters = {
        "kind": request.operation and _KINDS.get(request.operation, request.operation),
        "status": request.status,
        "checkpoint_id": request.checkpoint_id,
        "batch_id": request.batch_id,
    }
    found = (
        select(Job)
        .where(call.in_reach(Job.scope_id, request))
        .filter_by(**{name: value for name, value in filters.items() if value})
    )
    if request.session_id:
        found = found.join(Session).where(Session.external_id == request.session_id)
    return paginate(
        call.tx,
        request,
        "jobs",
        found,
        partial(JobView.of, call.tx),
        by=Job.id,
        descending=request.order == "desc",
    )


class ProcessJobs(Request):
    operation: Kind | None = None
    operations: list[Kind] | None = None
    limit: Annotated[int, Field(ge=1, le=25)] = 1
    # Accepted for ContextForge's callers. The workers hold the leases.
    lease_ms: Annotated[int, Field(ge=1_000)] | None = None
    worker_id: Name | None = None


class Processed(Shape):
    claimed: int
    succeeded: int
    failed: int
    requeued: int
    jobs: list[JobView]


@operation(Capability.OPERATOR, OPERATOR)
def process_jobs(call: Call, request: ProcessJobs) -> Processed:
    """Wait for the next distill or audit jobs, and report how they ended. Workers run jobs without
    this."""
    names = [request.operation] if request.operation else request.operations or _KINDS
    waiting = select(Job.id).where(Job.kind.in_([_KINDS.get(name, name) for name in names]))
    waiting = waiting.where(Job.status.in_(UNFINISHED), Job.scope_id.in_(call.reach))
    ids = call.tx.scalars(waiting.order_by(Job.priority.desc(), Job.id).limit(request.limit)).all()
    leases.release_parked(call.tx, Job.id.in_(ids))
    call.wait_until_idle(Job.id.in_(ids))
    jobs = call.tx.scalars(select(Job).where(Job.id.in_(ids)).order_by(Job.id)).all()
    statuses = [job.status for job in jobs]
    return Processed(
        claimed=len(jobs),
        succeeded=statuses.count(JobStatus.SUCCEEDED),
        failed=statuses.count(JobStatus.FAILED),
        requeued=sum(status in UNFINISHED for status in statuses),
        jobs=[JobView.of(call.tx, job) for job in jobs],
    )


class CancelJob(GetJob):
    reason: Text | None = None


class Cancellation(Shape):
    cancelled: bool
    reason: str | None
    job: JobView


@operation(Capability.WRITE, OPERATOR)
def cancel_job(call: Call, request: CancelJob) -> Cancellation:
    """Cancel a job that is queued or parked. A running job cannot be interrupted."""
    job = _job(call, request)
    cancelled = bool(ledger.cancel_waiting(call.tx, Job.id == job.id, reason=request.reason))
    call.tx.refresh(job)
    refusal = (
        "running_not_interruptible" if job.status == JobStatus.RUNNING else f"already_{job.status}"
    )
    return Cancellation(
        cancelled=cancelled,
        reason=request.reason if cancelled else refusal,
        job=JobView.of(call.tx, job),
    )


@operation(Capability.WRITE, OPERATOR)
def retry_job(call: Call, request: GetJob) -> JobView:
    """Queue a failed, cancelled or parked job again now. Budgets still apply."""
    job = _job(call, request)
    call.open_batch(job.batch_id)
    if not ledger.retry(call.tx, job):
        raise Conflict(
            f"The job is {job.status}, so there is nothing to retry.", code="job_not_stopped"
        )
    return JobView.of(call.tx, job)


def _job(call: Call, request: GetJob) -> Job:
    reachable = call.in_reach(Job.scope_id, request)
    if job := call.tx.scalar(select(Job).where(Job.id == request.job_id, reachable)):
        return job
    raise NotFound(f"There is no job {request.job_id!r}.", code="job_not_found")
