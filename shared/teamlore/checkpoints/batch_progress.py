"""Report the progress of a batch, which is a backfill of many sessions."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, select

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence.models import EVENT_COUNT, HAS_UNDISTILLED, IS_GIT_FEED, Session
from teamlore.jobs.models import Job, JobStatus
from teamlore.spend import meter
from teamlore.spend.models import Batch

State = Literal["running", "parked", "finished", "cancelled"]

# The reason code of a batch that has reached its own spending cap.
WAITS_FOR_ITS_CAP = "batch_cap"


@dataclass(frozen=True)
class Progress:
    state: State
    # Why it is parked, as a message and as a code.
    reason: str | None
    reason_code: str | None
    sessions: int
    sessions_done: int
    turns: int
    turns_done: int
    # The number of its jobs in each status.
    jobs: dict[str, int]


def progress(tx: Tx, batch: Batch) -> Progress:
    """Count the batch's jobs, sessions and turns, and say why it is parked if it is."""
    # Count the jobs first. If they have all finished, the session counts read next are final.
    jobs = _count_jobs(tx, batch)
    sessions, sessions_behind, turns, turns_done = tx.execute(
        select(
            func.count(),
            func.count().filter(HAS_UNDISTILLED),
            func.sum(EVENT_COUNT),
            func.sum(Session.distilled_seq - Session.replaced_events),
        ).where(Session.batch_id == batch.id, ~IS_GIT_FEED)
    ).one()

    state = _state(batch, jobs)
    error = _error_of_a_parked_job(tx, batch) if state == "parked" else None
    return Progress(
        state=state,
        reason=error["message"] if error else None,
        reason_code=_reason_code(error) if error else None,
        sessions=sessions,
        sessions_done=sessions - sessions_behind,
        turns=int(turns or 0),
        turns_done=int(turns_done or 0),
        jobs=jobs,
    )


def _count_jobs(tx: Tx, batch: Batch) -> dict[str, int]:
    counts = {status.value: 0 for status in JobStatus}
    rows = tx.execute(
        select(Job.status, func.count()).where(Job.batch_id == batch.id).group_by(Job.status)
    )
    for status, count in rows:
        counts[status] = count
    return counts


def _state(batch: Batch, jobs: dict[str, int]) -> State:
    if batch.cancelled_at:
        return "cancelled"
    if jobs[JobStatus.QUEUED] or jobs[JobStatus.RUNNING]:
        return "running"
    if jobs[JobStatus.PARKED]:
        return "parked"
    return "finished"


def _error_of_a_parked_job(tx: Tx, batch: Batch) -> JsonObject | None:
    return tx.scalar(
        select(Job.error).where(Job.batch_id == batch.id, Job.status == JobStatus.PARKED).limit(1)
    )


def _reason_code(error: JsonObject) -> str:
    if meter.names_a_batch_cap(error["message"]):
        return WAITS_FOR_ITS_CAP
    return str(error["code"])
