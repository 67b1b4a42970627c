"""Report the progress of a batch, which is a backfill of many sessions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from teamlore.common.json_types import JsonObject
from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.evidence.models import EVENT_COUNT, HAS_UNDISTILLED, IS_GIT_FEED, Session
from teamlore.jobs.models import Job, JobStatus
from teamlore.jobs.payloads import Distill
from teamlore.spend import meter
from teamlore.spend.models import Batch

State = Literal["running", "parked", "finished", "failed", "incomplete", "cancelled"]

# The reason code of a batch that has reached its own spending cap.
WAITS_FOR_ITS_CAP = "batch_cap"


@dataclass(frozen=True)
class Progress:
    state: State
    # Why it has stopped short of its end, as a message and as a code.
    reason: str | None
    reason_code: str | None
    sessions: int
    sessions_done: int
    turns: int
    turns_done: int
    # The number of its jobs in each status.
    jobs: dict[str, int]


class _Standing(NamedTuple):
    state: State
    reason: str | None = None
    reason_code: str | None = None


def progress(tx: Tx, batch: Batch) -> Progress:
    """Count the batch's jobs, sessions and turns, and say why it has stopped if it has."""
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

    standing = _standing(tx, batch, jobs, sessions_behind)
    return Progress(
        state=standing.state,
        reason=standing.reason,
        reason_code=standing.reason_code,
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


def _standing(tx: Tx, batch: Batch, jobs: dict[str, int], sessions_behind: int) -> _Standing:
    if batch.cancelled_at:
        return _Standing("cancelled")
    if jobs[JobStatus.QUEUED] or jobs[JobStatus.RUNNING]:
        return _Standing("running")

    is_ours = Job.batch_id == batch.id
    if jobs[JobStatus.PARKED]:
        error = _newest_error(tx, is_ours & (Job.status == JobStatus.PARKED))
        if error is None:
            # They were released after they were counted.
            return _Standing("running")
        return _Standing("parked", error["message"], _reason_code(error))

    # A failed distill job no longer matters once a later job has taken its window.
    is_current = exists().where(Session.id == Job.session_id, Session.distill_job_id == Job.id)
    still_matters = (Job.kind != Distill.kind) | is_current
    error = _newest_error(tx, is_ours & (Job.status == JobStatus.FAILED) & still_matters)
    if error:
        return _Standing("failed", error["message"], error["code"])

    if sessions_behind == 0:
        return _Standing("finished")
    left = f"{counted(sessions_behind, 'session')} left to distill"
    if cancelled := jobs[JobStatus.CANCELLED]:
        reason = f"It has {left}, and {counted(cancelled, 'cancelled job')}."
        return _Standing("incomplete", reason, "cancelled")
    reason = f"It has {left}. If the upload was interrupted, run `teamlore ingest` again."
    return _Standing("incomplete", reason, "not_submitted")


def _newest_error(tx: Tx, which_jobs: ColumnElement[bool]) -> JsonObject | None:
    return tx.scalar(select(Job.error).where(which_jobs).order_by(Job.id.desc()).limit(1))


def _reason_code(error: JsonObject) -> str:
    if meter.names_a_batch_cap(error["message"]):
        return WAITS_FOR_ITS_CAP
    return str(error["code"])
