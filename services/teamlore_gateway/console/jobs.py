"""Jobs that need a person."""

from starlette.responses import Response

from teamlore.errors import Conflict
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    counts = visit.call("status")["jobs"]
    status = visit.asked("status") or (
        "parked" if counts["parked"] and not counts["failed"] else "failed"
    )
    return visit.show(
        "jobs.html", counts=counts, status=status, page=visit.page("list_jobs", status=status)
    )


def change(visit: Visit) -> Response:
    job_id = visit.form.get("job")
    if visit.form.get("action") == "retry":
        visit.call("retry_job", jobId=job_id)
        return visit.done("retried")
    if not (result := visit.call("cancel_job", jobId=job_id, reason="Cancelled in the console."))[
        "cancelled"
    ]:
        raise Conflict(f"The job is {result['job']['status']}, so it cannot be cancelled.")
    return visit.done("cancelled")
