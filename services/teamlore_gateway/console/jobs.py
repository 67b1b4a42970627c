"""The jobs page, where a person retries or cancels failed and parked jobs."""

from starlette.responses import Response

from teamlore.errors import Conflict
from teamlore.spend.batches import CANCELLED_WITH_ITS_BATCH
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    counts = visit.call("status")["jobs"]
    only_parked = counts["parked"] and not counts["failed"]
    default_status = "parked" if only_parked else "failed"
    status = visit.parameter("status") or default_status
    page = visit.page("list_jobs", status=status)
    return visit.show(
        "jobs.html",
        counts=counts,
        status=status,
        page=page,
        ended_for_good=CANCELLED_WITH_ITS_BATCH,
    )


def change(visit: Visit) -> Response:
    """Retry or cancel one job."""
    job_id = visit.form.get("job")
    if visit.form.get("action") == "retry":
        visit.call("retry_job", jobId=job_id)
        return visit.done("retried")
    result = visit.call("cancel_job", jobId=job_id, reason="Cancelled in the console.")
    if not result["cancelled"]:
        raise Conflict(f"The job is {result['job']['status']}, so it cannot be cancelled.")
    return visit.done("cancelled")
