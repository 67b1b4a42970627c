"""Keep a bounded number of jobs published on each queue. Any number of processes may do so."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    ScalarSelect,
    Update,
    bindparam,
    case,
    func,
    select,
    tuple_,
    update,
)

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.jobs import presence
from teamlore.jobs.broker import Broker, Delivery
from teamlore.jobs.bulk_slots import share_bulk_slots
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.leases import TWIN_IS_RUNNING
from teamlore.jobs.models import IS_RUNNING, PUBLISHED, READY, Job, JobStatus, Lane

PUBLISHED_PER_QUEUE = 128
# How long a message may go unclaimed, by how often its job has been published before.
_REPUBLISH_SECONDS = {0: 3, 1: 6, 2: 12, 3: 24}
_LONGEST_REPUBLISH_SECONDS = 48
# A job that starts and succeeds within this time delays nobody.
_QUICK_SECONDS = 0.5
_LOCK_RETRY_SECONDS = 0.01

# How long a pass rests for each message in the broker. It rests longer if it replaced only few.
_SHORT_REST_SECONDS = 0.00075
_LONG_REST_SECONDS = 0.003
_FEW_MESSAGES = 16


def _next_ready_job(queue: Queue) -> ScalarSelect[str]:
    return (
        select(Job.id)
        .where(READY, Job.kind == queue.kind, Job.lane == queue.lane)
        .order_by(Job.priority.desc(), Job.id)
        .limit(1)
        .scalar_subquery()
    )


# The statements are built once, since a pass runs many times a second.
_QUEUE_COLUMNS = (Job.kind, Job.lane)
# The order and limit keep PostgreSQL on the index while its statistics lag behind a backfill.
_IN_BROKER = (
    select(*_QUEUE_COLUMNS)
    .where(PUBLISHED)
    .order_by(Job.republish_at)
    .limit(len(QUEUES) * PUBLISHED_PER_QUEUE)
    .subquery()
)
_COUNT_PUBLISHED = select(*_IN_BROKER.c, func.count()).group_by(*_IN_BROKER.c)
_COUNT_RUNNING = select(*_QUEUE_COLUMNS, func.count()).where(IS_RUNNING).group_by(*_QUEUE_COLUMNS)
_COUNT_QUICK = (
    select(*_QUEUE_COLUMNS, func.count())
    .where(Job.status == JobStatus.SUCCEEDED, Job.finished_at > db_now(-_QUICK_SECONDS))
    .where(Job.started_at > db_now(-_QUICK_SECONDS))
    .group_by(*_QUEUE_COLUMNS)
)
# One row, with a column for each queue.
_NEXT_READY_JOBS = select(*(_next_ready_job(queue) for queue in QUEUES))
_DUE = (
    select(Job.id)
    .where(READY, Job.kind == bindparam("of_kind"), Job.lane == bindparam("in_lane"))
    .where(Job.run_at <= db_now(), ~TWIN_IS_RUNNING)
    .order_by(Job.priority.desc(), Job.id)
    .limit(bindparam("limit"))
)
_REPUBLISH_DELAY = case(_REPUBLISH_SECONDS, value=Job.publishes, else_=_LONGEST_REPUBLISH_SECONDS)
_MARK_PUBLISHED = (
    update(Job)
    .where(Job.id.in_(_DUE.with_for_update(skip_locked=True, key_share=True).correlate(None)))
    .values(republish_at=db_now(_REPUBLISH_DELAY), publishes=Job.publishes + 1)
    .returning(Job.id, Job.priority)
)


class _Reservation(NamedTuple):
    """The jobs that one pass has marked as published."""

    deliveries: list[Delivery]
    # The fewest messages that a queue with more to come then holds.
    fewest_in_broker: int


def publish_due(database: Database, broker: Broker) -> float:
    """Publish the jobs that are due and have room. What the broker does not take stays due.

    Returns how long the next pass can wait: while the broker holds plenty, one pass for each
    finished job would cost more than the jobs do.
    """
    while (reservation := _reserve_deliveries(database)) is None:
        time.sleep(_LOCK_RETRY_SECONDS)

    # Only after the commit, so that a worker never hears of a job that is not marked yet.
    if reservation.deliveries:
        try:
            broker.publish(reservation.deliveries)
        except Unavailable:
            job_ids = [delivery.job_id for delivery in reservation.deliveries]
            with database.write() as tx:
                tx.execute_and_count(_unpublishing(Job.id.in_(job_ids)).values(publishes=0))
            raise
    return _rest_seconds(reservation)


def forget_unclaimed(tx: Tx, queues: Sequence[Queue], *, overdue_only: bool = True) -> None:
    """Make published jobs due again: the broker may have lost their messages.

    A worker does this only for its own queues, so a queue that nobody reads does not grow.
    """
    conditions: list[ColumnElement[bool]] = [tuple_(*_QUEUE_COLUMNS).in_(queues)]
    if overdue_only:
        conditions.append(Job.republish_at < db_now())
    tx.execute_and_count(_unpublishing(*conditions))


def _unpublishing(*conditions: ColumnElement[bool]) -> Update:
    published = select(Job.id).where(PUBLISHED, *conditions)
    unlocked = published.with_for_update(skip_locked=True, key_share=True)
    return update(Job).where(Job.id.in_(unlocked)).values(republish_at=None)


def _rest_seconds(reservation: _Reservation) -> float:
    replaced_few = len(reservation.deliveries) < _FEW_MESSAGES
    is_half_full = reservation.fewest_in_broker > PUBLISHED_PER_QUEUE // 2
    if replaced_few and is_half_full:
        return reservation.fewest_in_broker * _LONG_REST_SECONDS
    return reservation.fewest_in_broker * _SHORT_REST_SECONDS


def _reserve_deliveries(database: Database) -> _Reservation | None:
    """Mark as many due jobs as published as their queues have room for.

    Returns None while another dispatcher is counting: together they would overshoot the bounds.
    """
    with database.write() as tx:
        queues = _queues_with_ready_jobs(tx)
        if not queues:
            return _Reservation(deliveries=[], fewest_in_broker=0)
        if not tx.try_lock("dispatch"):
            return None

        published = _count_by_queue(tx, _COUNT_PUBLISHED)
        deliveries: list[Delivery] = []
        for queue, room in _room_by_queue(tx, queues, published).items():
            deliveries += _mark_published(tx, queue, room)

        in_broker = published + Counter(delivery.queue for delivery in deliveries)
        return _Reservation(deliveries, min(in_broker[queue] for queue in queues))


def _queues_with_ready_jobs(tx: Tx) -> list[Queue]:
    job_ids = tx.connection().execute(_NEXT_READY_JOBS).one()
    return [queue for queue, job_id in zip(QUEUES, job_ids, strict=True) if job_id]


def _room_by_queue(tx: Tx, queues: Sequence[Queue], published: Counter[Queue]) -> dict[Queue, int]:
    """Work out how many more jobs each of these queues may publish."""
    room = {queue: max(PUBLISHED_PER_QUEUE - published[queue], 0) for queue in queues}
    bulk_queues = [queue for queue in queues if queue.lane == Lane.BULK]
    if not bulk_queues:
        return room

    shares = share_bulk_slots(
        waiting={queue: len(_run_on_queue(tx, _DUE, queue, room[queue])) for queue in bulk_queues},
        in_flight=published + _count_by_queue(tx, _COUNT_RUNNING),
        quick=_count_by_queue(tx, _COUNT_QUICK),
        workers=presence.living_workers(tx),
    )
    for queue in bulk_queues:
        room[queue] = shares[queue]
    return room


def _mark_published(tx: Tx, queue: Queue, limit: int) -> list[Delivery]:
    jobs = _run_on_queue(tx, _MARK_PUBLISHED, queue, limit)
    # RETURNING gives its rows in no particular order.
    in_order = sorted(jobs, key=lambda job: (-job.priority, job.id))
    return [Delivery(queue, job.id) for job in in_order]


def _count_by_queue(tx: Tx, statement: Executable) -> Counter[Queue]:
    rows = tx.connection().execute(statement)
    return Counter({Queue(kind, lane): count for kind, lane, count in rows})


def _run_on_queue(tx: Tx, statement: Executable, queue: Queue, limit: int) -> Sequence[Any]:
    if limit == 0:
        return []
    parameters = {"of_kind": queue.kind, "in_lane": queue.lane, "limit": limit}
    return tx.connection().execute(statement, parameters).all()
