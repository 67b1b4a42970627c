"""The jobs page, where a person retries or cancels failed and parked jobs."""

from starlette.responses import Response

from teamlore.errors import Conflict
from teamlore.jobs.models import JobStatus
from teamlore.spend.batches import CANCELLED_WITH_ITS_BATCH
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    """List the jobs with one status: all of them, or those of the batch that `?batch=` names."""
    batch_id = visit.parameter("batch")
    if batch_id:
        counts = visit.call("get_batch", batchId=batch_id)["jobs"]
    else:
        counts = visit.call("status")["jobs"]
    only_parked = counts["parked"] and not counts["failed"]
    default_status = "parked" if only_parked else "failed"
    status = visit.parameter("status") or default_status
    page = visit.page("list_jobs", status=status, batchId=batch_id)
    return visit.show(
        "jobs.html",
        counts=counts,
        status=status,
        batch_id=batch_id,
        page=page,
        ended_for_good=CANCELLED_WITH_ITS_BATCH,
    )


def change(visit: Visit) -> Response:
    """Retry or cancel one job. Sending the same form twice is harmless."""
    job_id = visit.form.get("job")
    if visit.form.get("action") == "retry":
        return _retry(visit, job_id)
    job = visit.call("cancel_job", jobId=job_id, reason="Cancelled in the console.")["job"]
    if job["status"] != JobStatus.CANCELLED:
        raise Conflict(f"The job is {job['status']}, so it cannot be cancelled.")
    return visit.done("cancelled")


def _retry(visit: Visit, job_id: str | None) -> Response:
    try:
        visit.call("retry_job", jobId=job_id)
    except Conflict as refusal:
        # A job that is no longer stopped has been retried already.
        if refusal.code != "job_not_stopped":
            raise
    return visit.done("retried")
