"""How far a backfill has got with its sessions."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.jobs.models import Job, JobStatus
from teamlore.spend.models import Batch

State = Literal["running", "parked", "finished", "cancelled"]


@dataclass(frozen=True)
class Progress:
    state: State
    reason: str | None
    sessions: int
    sessions_done: int
    turns: int
    turns_done: int
    jobs: dict[str, int]


def progress(tx: Tx, batch: Batch) -> Progress:
    # Jobs first: if they say that it has ended, the later counts are final too.
    of_batch = Job.batch_id == batch.id
    counts = tx.execute(select(Job.status, func.count()).where(of_batch).group_by(Job.status))
    jobs = {status.value: 0 for status in JobStatus} | dict(counts.all())
    sessions, behind, turns, turns_done = tx.execute(
        select(
            func.count(),
            func.count().filter(HAS_UNDISTILLED),
            func.sum(Session.last_seq),
            func.sum(Session.distilled_seq),
        ).where(Session.batch_id == batch.id)
    ).one()
    state: State = "finished"
    error = None
    if batch.cancelled_at:
        state = "cancelled"
    elif jobs[JobStatus.QUEUED] or jobs[JobStatus.RUNNING]:
        state = "running"
    elif jobs[JobStatus.PARKED]:
        state = "parked"
        error = tx.scalar(
            select(Job.error).where(of_batch, Job.status == JobStatus.PARKED).limit(1)
        )
    return Progress(
        state,
        error["message"] if error else None,
        sessions,
        sessions - behind,
        int(turns or 0),
        int(turns_done or 0),
        jobs,
    )
