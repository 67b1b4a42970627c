"""Backfills with a cap of their own."""

from sqlalchemy import Select, func, select

from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import Conflict, NotFound
from teamlore.ids import new_id
from teamlore.jobs import ledger
from teamlore.jobs.models import BUSY, Job
from teamlore.spend import budgets
from teamlore.spend.models import Batch

CANCELLED_WITH_ITS_BATCH = "Its batch was cancelled."


def start(tx: Tx, cap: int, key: str | None, author: str) -> Batch:
    """Create a batch. If the author has an open batch with this key, set its cap instead."""
    budgets.lock(tx)
    batch = None
    if key:
        batch = tx.scalar(select(Batch).filter_by(key=key, created_by=author, cancelled_at=None))
    if batch is None:
        batch = Batch(id=new_id(), key=key, created_by=author)
        tx.add(batch)
    batch.cap = cap
    tx.flush()
    budgets.note_change(tx)
    return batch


def top_up(tx: Tx, batch: Batch, amount: int) -> None:
    """Raise the batch's cap by `amount` nano-dollars, and let its parked jobs try again."""
    budgets.lock(tx)
    tx.refresh(batch)
    batch.cap += amount
    budgets.note_change(tx)


def cancel(tx: Tx, batch: Batch) -> None:
    """Cancel the batch and its waiting jobs.

    Running jobs finish. What they submit is cancelled when a worker takes it.
    """
    if batch.cancelled_at is None:
        batch.cancelled_at = tx.now()
    ledger.cancel_waiting(tx, Job.batch_id == batch.id, reason=CANCELLED_WITH_ITS_BATCH)


def is_cancelled(tx: Tx, batch_id: str | None) -> bool:
    if batch_id is None:
        return False
    return tx.get_one(Batch, batch_id).cancelled_at is not None


def get(tx: Tx, principal: Principal, batch_id: str) -> Batch:
    """Return the batch, or raise `NotFound` unless the principal may see it."""
    batch = tx.scalar(_visible_to(principal).filter_by(id=batch_id))
    if batch is None:
        raise NotFound(f"There is no batch {batch_id!r}.", code="batch_not_found")
    return batch


def get_open(tx: Tx, principal: Principal, batch_id: str) -> Batch:
    """Return the batch as `get` does, or raise `Conflict` if it is cancelled."""
    batch = get(tx, principal, batch_id)
    if batch.cancelled_at:
        raise Conflict(f"Batch {batch_id} is cancelled.", code="batch_cancelled")
    return batch


def listing(principal: Principal) -> Listing[Batch]:
    """List the batches that the principal may see, newest first."""
    return Listing(_visible_to(principal), by=Batch.id, descending=True)


def jobs_ahead(tx: Tx, job_id: str) -> int:
    """Count the queued and running jobs of the same batch and kind that have a higher priority."""
    job = tx.execute(select(Job.batch_id, Job.kind, Job.priority).where(Job.id == job_id)).one()
    ahead = select(func.count()).where(
        Job.batch_id == job.batch_id,
        Job.kind == job.kind,
        Job.priority > job.priority,
        Job.status.in_(BUSY),
    )
    return tx.execute(ahead).scalar_one()


def _visible_to(principal: Principal) -> Select[Batch]:
    # A batch can span repos, so a token for some of them sees only its holder's batches.
    if principal.has_every_scope:
        return select(Batch)
    return select(Batch).filter_by(created_by=principal.name)
