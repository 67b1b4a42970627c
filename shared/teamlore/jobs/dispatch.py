"""Keep a bounded number of jobs published on each queue. Any number of processes may do so."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Executable, bindparam, case, func, select, tuple_, update

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.jobs import presence
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.leases import TWIN_IS_RUNNING
from teamlore.jobs.models import IS_RUNNING, PUBLISHED, READY, Job, JobStatus, Lane, WorkerPresence

PUBLISHED_PER_QUEUE = 128
_REPUBLISH_SECONDS = (3, 6, 12, 24, 48)
_QUICK_SECONDS = 0.5
# How long a pass rests for each message in the broker, by whether it replaced many or few.
_SHORT_REST_SECONDS, _LONG_REST_SECONDS = 0.00075, 0.003
_FEW_MESSAGES = 16

Delivery = tuple[Queue, str]


# Built once, since a pass runs many times a second.
_QUEUE = (Job.kind, Job.lane)
# The order and limit keep PostgreSQL on the index while its statistics lag behind a backfill.
_IN_BROKER = (
    select(*_QUEUE)
    .where(PUBLISHED)
    .order_by(Job.republish_at)
    .limit(len(QUEUES) * PUBLISHED_PER_QUEUE)
).subquery()
_COUNT_PUBLISHED = select(*_IN_BROKER.c, func.count()).group_by(*_IN_BROKER.c)
_COUNT_RUNNING = select(*_QUEUE, func.count()).where(IS_RUNNING).group_by(*_QUEUE)
_COUNT_QUICK = (
    select(*_QUEUE, func.count())
    .where(Job.status == JobStatus.SUCCEEDED, Job.finished_at > db_now(-_QUICK_SECONDS))
    .where(Job.started_at > db_now(-_QUICK_SECONDS))
    .group_by(*_QUEUE)
)
_DUE = (
    select(Job.id)
    .where(READY, Job.kind == bindparam("of_kind"), Job.lane == bindparam("in_lane"))
    .where(Job.run_at <= db_now(), ~TWIN_IS_RUNNING)
    .order_by(Job.priority.desc(), Job.id)
    .limit(bindparam("most"))
)
_NEXT_READY = select(
    *(
        select(Job.id)
        .where(READY, Job.kind == queue.kind, Job.lane == queue.lane)
        .order_by(Job.priority.desc(), Job.id)
        .limit(1)
        .scalar_subquery()
        for queue in QUEUES
    )
)
_MARK_PUBLISHED = (
    update(Job)
    .where(Job.id.in_(_DUE.with_for_update(skip_locked=True, key_share=True).correlate(None)))
    .values(
        republish_at=db_now(
            case(
                dict(enumerate(_REPUBLISH_SECONDS)),
                value=Job.publishes,
                else_=_REPUBLISH_SECONDS[-1],
            )
        ),
        publishes=Job.publishes + 1,
    )
    .returning(-Job.priority, Job.id)
)


def publish_due(database: Database, broker: Broker) -> float:
    """Publish after the commit. What the broker does not take stays due.

    Returns how long the next pass can wait: while the broker holds plenty, one pass for each
    finished job would cost more than the jobs do.
    """
    while (reserved := _reserve_deliveries(database)) is None:
        time.sleep(0.01)
    deliveries, in_broker = reserved
    try:
        if deliveries:
            broker.publish(deliveries)
    except Unavailable:
        with database.write() as tx:
            _unpublish(tx, Job.id.in_([job_id for _, job_id in deliveries]), publishes=0)
        raise
    drains_slowly = len(deliveries) < _FEW_MESSAGES and in_broker > PUBLISHED_PER_QUEUE // 2
    return in_broker * (_LONG_REST_SECONDS if drains_slowly else _SHORT_REST_SECONDS)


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


def _reserve_deliveries(database: Database) -> tuple[list[Delivery], int] | None:
    """What to publish, and the fewest messages that a queue with more to come then holds.

    None while another dispatcher is counting: together they would overshoot the bounds.
    """
    with database.write() as tx:
        next_ready = tx.connection().execute(_NEXT_READY).one()
        ready = [queue for queue, job_id in zip(QUEUES, next_ready, strict=True) if job_id]
        if not ready:
            return [], 0
        if not tx.try_lock("dispatch"):
            return None
        published = _count(tx, _COUNT_PUBLISHED)
        room = {queue: max(PUBLISHED_PER_QUEUE - published[queue], 0) for queue in ready}
        if bulk := [queue for queue in ready if queue.lane == Lane.BULK]:
            shares = share_bulk_slots(
                waiting={queue: len(_run(tx, _DUE, queue, room[queue])) for queue in bulk},
                in_flight=published + _count(tx, _COUNT_RUNNING),
                quick=_count(tx, _COUNT_QUICK),
                workers=presence.living_workers(tx),
            )
            room |= {queue: shares[queue] for queue in bulk}
        deliveries = [
            (queue, job_id)
            for queue, most in room.items()
            for _, job_id in sorted(_run(tx, _MARK_PUBLISHED, queue, most))
        ]
        held = published + Counter(queue for queue, _ in deliveries)
        return deliveries, min(held[queue] for queue in ready)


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


def _count(tx: Tx, statement: Executable) -> Counter[Queue]:
    rows = tx.connection().execute(statement)
    return Counter({Queue(kind, lane): count for kind, lane, count in rows})


def _run(tx: Tx, statement: Executable, queue: Queue, most: int) -> Sequence[Any]:
    parameters = {"of_kind": queue.kind, "in_lane": queue.lane, "most": most}
    return tx.connection().execute(statement, parameters).all() if most else []
