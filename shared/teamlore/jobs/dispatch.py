"""Keep a bounded number of jobs published on each queue. Any number of processes may do so."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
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
# Seconds until an unclaimed job is published again, by how often it has been published before.
_REPUBLISH_SECONDS = {0: 3, 1: 6, 2: 12, 3: 24}
_MAX_REPUBLISH_SECONDS = 48
# A job that starts and succeeds within this time delays nobody.
_QUICK_SECONDS = 0.5
_LOCK_RETRY_SECONDS = 0.01

# The pause after a pass, for each message in the broker. The long one applies if the pass
# published fewer than `_FEW_MESSAGES` and the queues are more than half full.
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
_COUNT_JUST_FINISHED = (
    select(*_QUEUE_COLUMNS, func.count())
    .where(Job.status == JobStatus.SUCCEEDED, Job.finished_at > db_now(-_QUICK_SECONDS))
    .where(Job.started_at > db_now(-_QUICK_SECONDS))
    .group_by(*_QUEUE_COLUMNS)
)
# One row, with a column for each queue.
_NEXT_READY_JOBS = select(*(_next_ready_job(queue) for queue in QUEUES))
_DUE_JOB_IDS = (
    select(Job.id)
    .where(READY, Job.kind == bindparam("of_kind"), Job.lane == bindparam("in_lane"))
    .where(Job.run_at <= db_now(), ~TWIN_IS_RUNNING)
    .order_by(Job.priority.desc(), Job.id)
    .limit(bindparam("limit"))
)
_REPUBLISH_DELAY = case(_REPUBLISH_SECONDS, value=Job.publishes, else_=_MAX_REPUBLISH_SECONDS)
# `correlate(None)` keeps the subquery's own FROM, though the UPDATE is on the same table.
_LOCKED_DUE_JOB_IDS = _DUE_JOB_IDS.with_for_update(skip_locked=True, key_share=True).correlate(None)
_MARK_PUBLISHED = (
    update(Job)
    .where(Job.id.in_(_LOCKED_DUE_JOB_IDS))
    .values(republish_at=db_now(_REPUBLISH_DELAY), publishes=Job.publishes + 1)
    .returning(Job.id, Job.priority)
)


class _Reservation(NamedTuple):
    """The jobs that one pass has marked as published."""

    deliveries: list[Delivery]
    # Of the queues that had ready jobs: how many messages the emptiest one holds after this pass.
    fewest_in_broker: int


# Given the queues that have ready jobs, it returns those that may publish them now.
ChooseQueues = Callable[[Tx, list[Queue]], list[Queue]]


def publish_due(database: Database, broker: Broker, choose: ChooseQueues | None = None) -> float:
    """Publish the due jobs that their queues have room for. If the broker fails, they stay due.

    Returns how long the next pass can wait: while the broker holds plenty, one pass for each
    finished job would cost more than the jobs do.
    """
    while (reservation := _reserve_deliveries(database, choose)) is None:
        time.sleep(_LOCK_RETRY_SECONDS)

    # Only after the commit, so that a worker never hears of a job that is not marked yet.
    if reservation.deliveries:
        try:
            broker.publish(reservation.deliveries)
        except Unavailable:
            job_ids = [delivery.job_id for delivery in reservation.deliveries]
            with database.write() as tx:
                unpublish = _unpublish_statement(Job.id.in_(job_ids))
                tx.execute_and_count(unpublish.values(publishes=0))
            raise
    return _rest_seconds(reservation)


def forget_unclaimed(tx: Tx, queues: Sequence[Queue], *, overdue_only: bool = True) -> None:
    """Make published jobs due again: the broker may have lost their messages.

    A worker does this only for its own queues, so a queue that nobody reads does not grow.
    """
    conditions: list[ColumnElement[bool]] = [tuple_(*_QUEUE_COLUMNS).in_(queues)]
    if overdue_only:
        conditions.append(Job.republish_at < db_now())
    tx.execute_and_count(_unpublish_statement(*conditions))


def _unpublish_statement(*conditions: ColumnElement[bool]) -> Update:
    published = select(Job.id).where(PUBLISHED, *conditions)
    unlocked = published.with_for_update(skip_locked=True, key_share=True)
    return update(Job).where(Job.id.in_(unlocked)).values(republish_at=None)


def _rest_seconds(reservation: _Reservation) -> float:
    published_few = len(reservation.deliveries) < _FEW_MESSAGES
    is_half_full = reservation.fewest_in_broker > PUBLISHED_PER_QUEUE // 2
    if published_few and is_half_full:
        return reservation.fewest_in_broker * _LONG_REST_SECONDS
    return reservation.fewest_in_broker * _SHORT_REST_SECONDS


def _reserve_deliveries(database: Database, choose: ChooseQueues | None) -> _Reservation | None:
    """Mark as many due jobs as published as their queues have room for.

    Returns None while another dispatcher is counting: together they would overshoot the bounds.
    """
    with database.write() as tx:
        queues = _queues_with_ready_jobs(tx)
        if choose:
            queues = choose(tx, queues)
        if not queues:
            return _Reservation(deliveries=[], fewest_in_broker=0)
        if not tx.try_lock("dispatch"):
            return None

        published = _count_by_queue(tx, _COUNT_PUBLISHED)
        deliveries: list[Delivery] = []
        for queue, room in _room_by_queue(tx, queues, published).items():
            deliveries += _mark_published(tx, queue, room)

        in_broker = published + Counter(delivery.queue for delivery in deliveries)
        fewest_in_broker = min(in_broker[queue] for queue in queues)
        return _Reservation(deliveries, fewest_in_broker)


def _queues_with_ready_jobs(tx: Tx) -> list[Queue]:
    job_ids = tx.connection().execute(_NEXT_READY_JOBS).one()
    return [queue for queue, job_id in zip(QUEUES, job_ids, strict=True) if job_id]


def _room_by_queue(tx: Tx, queues: Sequence[Queue], published: Counter[Queue]) -> dict[Queue, int]:
    """Work out how many more jobs each of these queues may publish."""
    room = {queue: max(PUBLISHED_PER_QUEUE - published[queue], 0) for queue in queues}
    bulk_queues = [queue for queue in queues if queue.lane == Lane.BULK]
    if not bulk_queues:
        return room

    waiting = {}
    for queue in bulk_queues:
        due_jobs = _run_on_queue(tx, _DUE_JOB_IDS, queue, limit=room[queue])
        waiting[queue] = len(due_jobs)
    shares = share_bulk_slots(
        waiting=waiting,
        in_flight=published + _count_by_queue(tx, _COUNT_RUNNING),
        just_finished=_count_by_queue(tx, _COUNT_JUST_FINISHED),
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
