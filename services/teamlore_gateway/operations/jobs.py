"""Get, list, cancel and retry jobs. Also the arguments and result of submitting any job."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.inert import no_effect
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict
from teamlore.evidence.session_names import ids_of_sessions_named
from teamlore.ids import canonical_json, digest
from teamlore.jobs import filters, ledger
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.kinds import KINDS
from teamlore.jobs.models import Job, JobStatus
from teamlore.spend import batches
from teamlore_gateway.arguments import RARE, Integer, Name, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_AGENTS, FOR_OPERATORS, operation
from teamlore_gateway.views import JOB_OPERATIONS, JobView

# A kind of job, by its own name or by ContextForge's. mypy cannot read a computed Literal.
if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[*JOB_OPERATIONS.values(), *KINDS]

_KINDS_BY_OPERATION = {name: kind for kind, name in JOB_OPERATIONS.items()}


def kind_named(name: KindName) -> str:
    """Translate ContextForge's name for a kind of job. Our own names pass through."""
    return _KINDS_BY_OPERATION.get(name, name)


class JobArguments(Request):
    idempotency_key: Name | None = None
    max_attempts: Annotated[int, Field(ge=1, le=25), RARE] = 3
    priority: Annotated[Integer, RARE] = 0
    retry_failed: bool = False
    submitted_by: Annotated[Name | None, no_effect("The submitter comes from the token.")] = None

    def job_options(self, call: Call, request: Scoped) -> ledger.JobOptions:
        """Turn these arguments into the options of the job that `request` submits."""
        return ledger.JobOptions(
            priority=self.priority,
            max_attempts=self.max_attempts,
            submitted_by=call.principal.name,
            idempotency_key=self.idempotency_key,
            request_hash=_request_hash(request) if self.idempotency_key else None,
        )


def _request_hash(request: Scoped) -> str:
    """Digest the arguments that must be the same when an idempotency key is used again."""
    # Keys are looked up within a scope, so the way that the scope was named does not matter.
    ignored = {*Scoped.model_fields, "retry_failed", "submitted_by"}
    arguments = request.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
    return digest(canonical_json(arguments))


class SubmitResult(Shape):
    job_id: str
    status: str
    deduplicated: bool
    requeued: bool
    job: JobView
    warning: str | None = None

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


def reuse_job(call: Call, job: Job, options: JobArguments) -> SubmitResult:
    """Answer a submission with an existing job, which is retried if the caller asks for that."""
    requeued = False
    if options.retry_failed and job.status == JobStatus.FAILED:
        requeued = ledger.retry(call.tx, job)
    return SubmitResult.of(call, job, deduplicated=True, requeued=requeued)


class GetJob(Scoped):
    job_id: Name


@operation(Capability.READ, FOR_AGENTS)
def get_job(call: Call, request: GetJob) -> JobView:
    """The status, result or error of a submitted job."""
    return JobView.of(call.tx, _requested_job(call, request))


class ListJobs(ScopedPageRequest):
    operation: KindName | None = None
    status: JobStatus | None = None
    session_id: Name | None = None
    checkpoint_id: Name | None = None
    batch_id: Name | None = None
    order: Literal["asc", "desc"] = "desc"


@operation(Capability.READ, FOR_OPERATORS)
def list_jobs(call: Call, request: ListJobs) -> list[JobView] | Page[JobView]:
    """List jobs, in one scope or in all. Filter by status to find failed or parked ones."""
    jobs = JobFilter(
        scope_ids=call.named_or_visible_scope_ids(request),
        kind=kind_named(request.operation) if request.operation else None,
        statuses=[request.status] if request.status else None,
        session_ids=ids_of_sessions_named(request.session_id) if request.session_id else None,
        checkpoint_id=request.checkpoint_id,
        batch_id=request.batch_id,
    )
    listing = filters.job_listing(jobs, newest_first=request.order == "desc")
    return page_of(call.tx, request, "jobs", listing, partial(JobView.of, call.tx))


class CancelJob(GetJob):
    reason: Text | None = None


class Cancellation(Shape):
    cancelled: bool
    reason: str | None
    job: JobView


@operation(Capability.WRITE, FOR_OPERATORS)
def cancel_job(call: Call, request: CancelJob) -> Cancellation:
    """Cancel a job that is queued or parked. A running job cannot be interrupted."""
    job = _requested_job(call, request)
    cancelled = ledger.cancel(call.tx, job, reason=request.reason)
    if cancelled:
        reason = request.reason
    elif job.status == JobStatus.RUNNING:
        reason = "running_not_interruptible"
    else:
        reason = f"already_{job.status}"
    return Cancellation(cancelled=cancelled, reason=reason, job=JobView.of(call.tx, job))


@operation(Capability.WRITE, FOR_OPERATORS)
def retry_job(call: Call, request: GetJob) -> JobView:
    """Queue a failed, cancelled or parked job again now. Budgets still apply."""
    job = _requested_job(call, request)
    if job.batch_id:
        # The job would spend from its batch, which must be the caller's to use.
        batches.get_open(call.tx, call.principal, job.batch_id)
    if not ledger.retry(call.tx, job):
        raise Conflict(
            f"The job is {job.status}, so there is nothing to retry.", code="job_not_stopped"
        )
    return JobView.of(call.tx, job)


def _requested_job(call: Call, request: GetJob) -> Job:
    return filters.get_job(call.tx, request.job_id, call.named_or_visible_scope_ids(request))
