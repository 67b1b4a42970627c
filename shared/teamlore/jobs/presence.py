"""Which workers are alive, and which of them takes on a periodic duty."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs.kinds import Queue
from teamlore.jobs.models import Tick, WorkerPresence


def announce(tx: Tx, name: str, slots: int, queues: Sequence[Queue]) -> None:
    expiry = db_now(tx.settings.lease_seconds)
    tx.execute(
        tx.upsert(WorkerPresence)
        .values(name=name, slots=slots, queues=[queue.name for queue in queues], expires_at=expiry)
        .on_conflict_do_update(index_elements=[WorkerPresence.name], set_={"expires_at": expiry})
    )


def leave(tx: Tx, name: str) -> None:
    gone = (WorkerPresence.name == name) | (WorkerPresence.expires_at < db_now(-3_600))
    tx.rows_changed(delete(WorkerPresence).where(gone))


def living_workers(tx: Tx) -> list[WorkerPresence]:
    return list(tx.scalars(select(WorkerPresence).where(WorkerPresence.expires_at > db_now())))


def take_turn(tx: Tx, duty: str, period_seconds: float) -> bool:
    """True for exactly one caller in each period."""
    bucket = int(tx.now().timestamp() // period_seconds)
    statement = (
        tx.upsert(Tick)
        .values(duty=duty, bucket=bucket)
        .on_conflict_do_update(
            index_elements=[Tick.duty], set_={"bucket": bucket}, where=Tick.bucket != bucket
        )
    )
    return tx.scalar(statement.returning(Tick.duty)) is not None
