"""Keep a bounded number of jobs published on each queue. Any number of processes may do so."""

import time
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import ColumnElement, TextClause, case, func, select, tuple_, update

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.jobs import presence
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.leases import TWIN_IS_RUNNING
from teamlore.jobs.models import IS_RUNNING, PUBLISHED, READY, Job, Lane, Status, WorkerPresence

PUBLISHED_PER_QUEUE = 128
_REPUBLISH_SECONDS = (3, 6, 12, 24, 48)
_QUICK_SECONDS = 0.5

Delivery = tuple[Queue, str]


def publish_due(database: Database, broker: Broker) -> None:
    """Publish after the commit. What the broker does not take stays due."""
    while (deliveries := _reserve_deliveries(database)) is None:
        time.sleep(0.01)
    sent = 0
    try:
        for queue, job_id in deliveries:
            broker.publish(queue, job_id)
            sent += 1
    finally:
        if unsent := [job_id for _, job_id in deliveries[sent:]]:
            with database.write() as tx:
                _unpublish(tx, Job.id.in_(unsent), publishes=0)


def forget_unclaimed(tx: Tx, queues: Sequence[Queue], *, overdue_only: bool = True) -> None:
    """Make published jobs due again: the broker may have lost their messages.

    A worker does this only for its own queues, so a queue that nobody reads does not grow.
    """
    conditions: list[ColumnElement[bool]] = [tuple_(Job.kind, Job.lane).in_(queues)]
    if overdue_only:
        conditions.append(Job.republish_at < db_now())
    _unpublish(tx, *conditions)


def _unpublish(tx: Tx, *conditions: ColumnElement[bool], **values: int) -> None:
    published = select(Job.id).where(PUBLISHED, *conditions)
    tx.rows_changed(
        update(Job)
        .where(Job.id.in_(published.with_for_update(skip_locked=True, key_share=True)))
        .values(republish_at=None, **values)
    )


def _reserve_deliveries(database: Database) -> list[Delivery] | None:
    """None while another dispatcher is counting: together they would overshoot the bounds."""
    with database.write() as tx:
        if not tx.try_lock("dispatch"):
            return None
        published = _count(tx, PUBLISHED)
        due = {queue: _due(tx, queue, PUBLISHED_PER_QUEUE - published[queue]) for queue in QUEUES}
        bulk = {queue: ids for queue, ids in due.items() if ids and queue.lane == Lane.BULK}
        if bulk:
            quick = (Job.status == Status.SUCCEEDED) & (Job.finished_at > db_now(-_QUICK_SECONDS))
            shares = share_bulk_slots(
                waiting={queue: len(ids) for queue, ids in bulk.items()},
                in_flight=published + _count(tx, IS_RUNNING),
                quick=_count(tx, quick & (Job.started_at > db_now(-_QUICK_SECONDS))),
                workers=presence.living_workers(tx),
            )
            due |= {queue: ids[: shares[queue]] for queue, ids in bulk.items()}
        queues = {job_id: queue for queue, ids in due.items() for job_id in ids}
        return [(queues[job_id], job_id) for job_id in _mark_published(tx, list(queues))]


def share_bulk_slots(
    waiting: dict[Queue, int],
    in_flight: Counter[Queue],
    quick: Counter[Queue],
    workers: Sequence[WorkerPresence],
) -> Counter[Queue]:
    """How many more jobs each bulk queue may publish.

    Bulk work gets every slot but one, which stays free for live work. On top of that a queue may
    hold as many jobs as it just got through in a moment, since those delay nobody.
    """
    shares: Counter[Queue] = Counter()

    def load(queue: Queue) -> int:
        return in_flight[queue] + shares[queue] - quick[queue]

    def has_room(queue: Queue) -> bool:
        servers = [worker for worker in workers if queue.name in worker.queues]
        served = {name for worker in servers for name in worker.queues}
        rivals = [other for other in QUEUES if other.name in served]
        kept_free = any(other.lane == Lane.LIVE for other in rivals)
        slots = max(sum(worker.slots for worker in servers) - kept_free, bool(servers))
        taken = sum(max(load(other), 0) for other in rivals if other.lane == Lane.BULK)
        return load(queue) < 0 or taken < slots

    open_queues = list(waiting)
    while open_queues:
        # The emptiest queue goes first, so that no kind of bulk work starves another.
        queue = min(open_queues, key=load)
        if shares[queue] < waiting[queue] and has_room(queue):
            shares[queue] += 1
        else:
            open_queues.remove(queue)
    return shares


def _count(tx: Tx, condition: ColumnElement[bool] | TextClause) -> Counter[Queue]:
    rows = tx.execute(
        select(Job.kind, Job.lane, func.count()).where(condition).group_by(Job.kind, Job.lane)
    )
    return Counter({Queue(kind, lane): count for kind, lane, count in rows})


def _due(tx: Tx, queue: Queue, limit: int) -> list[str]:
    if limit <= 0:
        return []
    return list(
        tx.scalars(
            select(Job.id)
            .where(READY, Job.kind == queue.kind, Job.lane == queue.lane)
            .where(Job.run_at <= db_now(), ~TWIN_IS_RUNNING)
            .order_by(Job.priority.desc(), Job.id)
            .limit(limit)
        )
    )


def _mark_published(tx: Tx, job_ids: list[str]) -> list[str]:
    if not job_ids:
        return []
    patience = case(
        dict(enumerate(_REPUBLISH_SECONDS)), value=Job.publishes, else_=_REPUBLISH_SECONDS[-1]
    )
    free = select(Job.id).where(Job.id.in_(job_ids), Job.status == Status.QUEUED)
    marked = set(
        tx.connection().scalars(
            update(Job)
            .where(Job.id.in_(free.with_for_update(skip_locked=True, key_share=True)))
            .values(republish_at=db_now(patience), publishes=Job.publishes + 1)
            .returning(Job.id)
        )
    )
    return [job_id for job_id in job_ids if job_id in marked]
