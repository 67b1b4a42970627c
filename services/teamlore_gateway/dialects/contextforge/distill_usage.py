"""ContextForge's report on what distilling one session has cost."""

import math
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.jobs import filters
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import JobStatus
from teamlore.jobs.payloads import Distill
from teamlore.spend import usage
from teamlore.spend.usage import CallFilter, Sums
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.operations.usage import Totals
from teamlore_gateway.registry import FOR_AGENTS, operation

_RUNS_LISTED = 100


class DistillUsageRequest(Scoped):
    session_id: Name
    chars_per_token: Annotated[float, Field(ge=0.1, le=100)] = 4


class DistillRun(Shape):
    job_id: str
    status: str
    checkpoint_id: str | None
    actual_usage: Totals


class DistillTotals(Shape):
    runs: int
    succeeded: int
    failed: int
    estimated_input_tokens: int
    actual_usage: Totals


class DistillUsage(Shape):
    totals: DistillTotals
    runs: list[DistillRun]


@operation(Capability.READ, FOR_AGENTS)
def distill_usage(call: Call, request: DistillUsageRequest) -> DistillUsage:
    """What distilling a session has cost, in all and by run."""
    session = call.find_session(request, request.session_id)
    session_ids = [session.id] if session else []
    distilled_chars = session.distilled_chars if session else 0

    jobs = filters.read_jobs(call.tx, JobFilter(kind=Distill.kind, session_ids=session_ids))
    statuses = [job.status for job in jobs]
    newest_jobs = reversed(jobs[-_RUNS_LISTED:])
    call_filter = CallFilter(kind=Distill.kind, session_ids=session_ids)
    sums_by_job = usage.totals_by(call.tx, call_filter, "job")
    return DistillUsage(
        totals=DistillTotals(
            runs=len(jobs),
            succeeded=statuses.count(JobStatus.SUCCEEDED),
            failed=statuses.count(JobStatus.FAILED),
            estimated_input_tokens=math.ceil(distilled_chars / request.chars_per_token),
            actual_usage=Totals.of(usage.total(call.tx, call_filter)),
        ),
        runs=[
            DistillRun(
                job_id=job.id,
                status=job.status,
                checkpoint_id=job.checkpoint_id,
                actual_usage=Totals.of(sums_by_job.get(job.id, Sums())),
            )
            for job in newest_jobs
        ],
    )
