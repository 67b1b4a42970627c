"""Backfills with a cap of their own."""

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.ids import new_id
from teamlore.jobs import ledger
from teamlore.jobs.models import Job, JobStatus
from teamlore.spend import budgets
from teamlore.spend.models import Batch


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
        Job.status.in_((JobStatus.QUEUED, JobStatus.RUNNING)),
    )
    return tx.execute(ahead).scalar_one()
