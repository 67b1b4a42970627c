"""Which workers are alive, and which of them takes on a periodic duty."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.models import Tick, WorkerPresence

_FORGET_AFTER_SECONDS = 3_600
_LIVING_WORKERS = select(WorkerPresence).where(WorkerPresence.expires_at > db_now())


def announce(tx: Tx, name: str, slots: int, queues: Sequence[Queue]) -> None:
    """Record that a worker is alive. The record lapses after the length of a lease."""
    expiry = db_now(tx.settings.lease_seconds)
    queue_names = [queue.name for queue in queues]
    tx.execute(
        tx.upsert(WorkerPresence)
        .values(name=name, slots=slots, queues=queue_names, expires_at=expiry)
        .on_conflict_do_update(index_elements=[WorkerPresence.name], set_={"expires_at": expiry})
    )


def leave(tx: Tx, name: str) -> None:
    """Remove a worker's record, and those of workers that died long ago."""
    is_long_dead = WorkerPresence.expires_at < db_now(-_FORGET_AFTER_SECONDS)
    tx.execute_and_count(delete(WorkerPresence).where((WorkerPresence.name == name) | is_long_dead))


def living_workers(tx: Tx) -> list[WorkerPresence]:
    return list(tx.scalars(_LIVING_WORKERS))


def queues_served_by(workers: Sequence[WorkerPresence]) -> list[Queue]:
    """List the queues that at least one of these workers reads."""
    names: set[str] = set()
    for worker in workers:
        names.update(worker.queues)
    return [queue for queue in QUEUES if queue.name in names]


def take_turn(tx: Tx, duty: str, period_seconds: float) -> bool:
    """Claim the current period's turn at a duty. Exactly one caller in each period gets True."""
    bucket = int(tx.now().timestamp() // period_seconds)
    statement = (
        tx.upsert(Tick)
        .values(duty=duty, bucket=bucket)
        .on_conflict_do_update(
            index_elements=[Tick.duty], set_={"bucket": bucket}, where=Tick.bucket != bucket
        )
    )
    # No row comes back if another worker has stored this bucket already.
    return tx.scalar(statement.returning(Tick.duty)) is not None
