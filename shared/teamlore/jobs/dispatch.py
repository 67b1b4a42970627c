"""Keep a bounded number of jobs published on each queue. Any number of processes may do so."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import (
    Executable,
    bindparam,
    case,
    func,
    select,
    update,
)

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.jobs import due_jobs, lost_messages, presence
from teamlore.jobs.broker import Broker, Delivery
from teamlore.jobs.bulk_slots import share_bulk_slots
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.models import IS_RUNNING, PUBLISHED, Job, JobStatus, Lane

PUBLISHED_PER_QUEUE = 128
# Seconds until an unclaimed job is published again, by how often it has been published before.
_REPUBLISH_SECONDS = {0: 3, 1: 6, 2: 12, 3: 24}
_MAX_REPUBLISH_SECONDS = 48
# A job that starts and succeeds within this time delays nobody.
_QUICK_SECONDS = 0.5
_LOCK_RETRY_SECONDS = 0.01

# The pause after a pass, for each message in the broker. The long one applies if the pass
# published fewer than `_FEW_MESSAGES` and the queues that need refilling are more than half full.
_SHORT_REST_SECONDS = 0.00075
_LONG_REST_SECONDS = 0.003
_FEW_MESSAGES = 16

# The statements are built once, since a pass runs many times a second.
_PLACE_COLUMNS = (Job.kind, Job.lane, Job.scope_id)
# The order and limit keep PostgreSQL on the index while its statistics lag behind a backfill.
_IN_BROKER = (
    select(*_PLACE_COLUMNS)
    .where(PUBLISHED)
    .order_by(Job.republish_at)
    .limit(len(QUEUES) * PUBLISHED_PER_QUEUE)
    .subquery()
)
_COUNT_PUBLISHED = select(*_IN_BROKER.c, func.count()).group_by(*_IN_BROKER.c)
_COUNT_RUNNING = select(*_PLACE_COLUMNS, func.count()).where(IS_RUNNING).group_by(*_PLACE_COLUMNS)
_COUNT_JUST_FINISHED = (
    select(*_PLACE_COLUMNS, func.count())
    .where(Job.status == JobStatus.SUCCEEDED, Job.finished_at > db_now(-_QUICK_SECONDS))
    .where(Job.started_at > db_now(-_QUICK_SECONDS))
    .group_by(*_PLACE_COLUMNS)
)
_REPUBLISH_DELAY = case(_REPUBLISH_SECONDS, value=Job.publishes, else_=_MAX_REPUBLISH_SECONDS)
_MARK_PUBLISHED = (
    update(Job)
    .where(Job.id.in_(bindparam("job_ids")))
    .values(republish_at=db_now(_REPUBLISH_DELAY), publishes=Job.publishes + 1)
)


class _Counts:
    """The jobs that one of the counting statements finds."""

    def __init__(self, tx: Tx, statement: Executable) -> None:
        self.by_queue: Counter[Queue] = Counter()
        self.by_scope: dict[Queue, Counter[int]] = defaultdict(Counter)
        for kind, lane, scope_id, count in tx.connection().execute(statement):
            queue = Queue(kind, lane)
            self.by_queue[queue] += count
            self.by_scope[queue][scope_id] = count


class _Reservation(NamedTuple):
    """The jobs that one pass has marked as published."""

    deliveries: list[Delivery]
    # Of the queues that need refilling: how many messages the emptiest one holds after this pass.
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
                lost_messages.forget_unsent(tx, job_ids)
            raise
    return _rest_seconds(reservation)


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
        queues = due_jobs.queues_with_ready_jobs(tx)
        if choose:
            queues = choose(tx, queues)
        if not queues:
            return _Reservation(deliveries=[], fewest_in_broker=0)
        if not tx.try_lock("dispatch"):
            return None

        published = _Counts(tx, _COUNT_PUBLISHED)
        room = {queue: max(PUBLISHED_PER_QUEUE - published.by_queue[queue], 0) for queue in queues}
        deliveries = _choose_live(tx, room) + _choose_bulk(tx, room, published)
        if deliveries:
            job_ids = [delivery.job_id for delivery in deliveries]
            tx.execute_and_count(_MARK_PUBLISHED, job_ids=job_ids)

    added = Counter(delivery.queue for delivery in deliveries)
    in_broker = published.by_queue + added
    # A live queue with room to spare has no job left waiting, so it needs no hurry.
    to_refill = [
        queue for queue in queues if queue.lane == Lane.BULK or added[queue] == room[queue]
    ]
    return _Reservation(deliveries, min(in_broker[queue] for queue in to_refill or queues))


def _choose_live(tx: Tx, room: dict[Queue, int]) -> list[Delivery]:
    deliveries = []
    for queue, limit in room.items():
        if queue.lane == Lane.LIVE and limit > 0:
            job_ids = due_jobs.lock_next_live(tx, queue.kind, limit)
            deliveries += [Delivery(queue, job_id) for job_id in job_ids]
    return deliveries


def _choose_bulk(tx: Tx, room: dict[Queue, int], published: _Counts) -> list[Delivery]:
    """Choose no more bulk jobs than the workers have slots for."""
    waiting = {
        queue: due_jobs.count_bulk(tx, queue.kind, limit)
        for queue, limit in room.items()
        if queue.lane == Lane.BULK
    }
    if not any(waiting.values()):
        return []

    running = _Counts(tx, _COUNT_RUNNING)
    shares = share_bulk_slots(
        waiting=waiting,
        in_flight=published.by_queue + running.by_queue,
        just_finished=_Counts(tx, _COUNT_JUST_FINISHED).by_queue,
        workers=presence.living_workers(tx),
    )
    deliveries = []
    for queue, share in shares.items():
        in_flight = published.by_scope[queue] + running.by_scope[queue]
        job_ids = due_jobs.lock_next_bulk(tx, queue.kind, share, in_flight)
        deliveries += [Delivery(queue, job_id) for job_id in job_ids]
    return deliveries
