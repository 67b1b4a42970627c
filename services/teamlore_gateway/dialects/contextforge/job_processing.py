"""ContextForge's `process_jobs`. In teamlore the workers run jobs, so it only waits for them."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.inert import no_effect
from teamlore.common.shapes import Shape
from teamlore.jobs import filters, ledger
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import UNFINISHED, JobStatus
from teamlore_gateway.arguments import Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.operations.jobs import KindName, kind_named
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import JOB_OPERATIONS, JobView

_WORKERS_HOLD_LEASES = no_effect("The workers claim the jobs and hold their leases.")


class ProcessJobs(Request):
    operation: KindName | None = None
    operations: list[KindName] | None = None
    limit: Annotated[int, Field(ge=1, le=25)] = 1
    lease_ms: Annotated[int | None, Field(ge=1_000), _WORKERS_HOLD_LEASES] = None
    worker_id: Annotated[Name | None, _WORKERS_HOLD_LEASES] = None


class Processed(Shape):
    claimed: int
    succeeded: int
    failed: int
    requeued: int
    jobs: list[JobView]


@operation(Capability.OPERATOR, FOR_OPERATORS)
async def process_jobs(call: Call, request: ProcessJobs) -> Processed:
    """Wait for the next distill or audit jobs, and report how they ended. Workers run jobs without
    this."""
    job_ids = filters.next_unfinished_ids(
        call.tx, _kinds(request), call.visible_scope_ids, request.limit
    )
    ledger.wake_parked(call.tx, job_ids)
    await call.wait_for_jobs(JobFilter(ids=job_ids))

    jobs = filters.read_jobs(call.tx, JobFilter(ids=job_ids))
    statuses = [job.status for job in jobs]
    return Processed(
        claimed=len(jobs),
        succeeded=statuses.count(JobStatus.SUCCEEDED),
        failed=statuses.count(JobStatus.FAILED),
        requeued=sum(statuses.count(status) for status in UNFINISHED),
        jobs=[JobView.of(call.tx, job) for job in jobs],
    )


def _kinds(request: ProcessJobs) -> Collection[str]:
    """Return the kinds that the request names, or by default distill and audit."""
    if request.operation:
        return [kind_named(request.operation)]
    if request.operations:
        return [kind_named(name) for name in request.operations]
    return list(JOB_OPERATIONS)
