"""Backfills with a cap of their own."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.ids import new_id
from teamlore.jobs import ledger
from teamlore.jobs.models import Job, Status
from teamlore.spend import budgets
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


def start(tx: Tx, cap: int, key: str | None, author: str) -> Batch:
    """Make a batch, or give the earlier one with this key a new total."""
    tx.lock("budgets")
    batch = (
        tx.scalar(select(Batch).filter_by(key=key, created_by=author, cancelled_at=None))
        if key
        else None
    )
    if batch is None:
        batch = Batch(id=new_id(), key=key, cap=cap, created_by=author)
        tx.add(batch)
    batch.cap = cap
    tx.flush()
    budgets.note_change(tx)
    return batch


def top_up(tx: Tx, batch: Batch, amount: int) -> None:
    tx.lock("budgets")
    tx.refresh(batch)
    batch.cap += amount
    budgets.note_change(tx)


def cancel(tx: Tx, batch: Batch) -> None:
    """Running jobs finish. What they submit is cancelled when a worker takes it."""
    batch.cancelled_at = batch.cancelled_at or tx.now()
    ledger.cancel_waiting(tx, Job.batch_id == batch.id, reason="Its batch was cancelled.")


def is_cancelled(tx: Tx, batch_id: str | None) -> bool:
    return batch_id is not None and tx.get_one(Batch, batch_id).cancelled_at is not None


def jobs_ahead(tx: Tx, job_id: str) -> int:
    """Queued and running jobs of the same batch and kind that come before this one."""
    own = tx.execute(select(Job.batch_id, Job.kind, Job.priority).where(Job.id == job_id)).one()
    ahead = select(func.count()).where(
        Job.batch_id == own.batch_id,
        Job.kind == own.kind,
        Job.priority > own.priority,
        Job.status.in_((Status.QUEUED, Status.RUNNING)),
    )
    return tx.execute(ahead).scalar_one()


def progress(tx: Tx, batch: Batch) -> Progress:
    # Jobs first: if they say that it has ended, the later counts are final too.
    of_batch = Job.batch_id == batch.id
    counts = tx.execute(select(Job.status, func.count()).where(of_batch).group_by(Job.status))
    jobs = {status.value: 0 for status in Status} | dict(counts.all())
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
    elif jobs[Status.QUEUED] or jobs[Status.RUNNING]:
        state = "running"
    elif jobs[Status.PARKED]:
        state = "parked"
        error = tx.scalar(select(Job.error).where(of_batch, Job.status == Status.PARKED).limit(1))
    return Progress(
        state,
        error["message"] if error else None,
        sessions,
        sessions - behind,
        int(turns or 0),
        int(turns_done or 0),
        jobs,
    )
