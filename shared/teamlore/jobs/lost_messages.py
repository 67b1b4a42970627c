"""Make published jobs due again when the broker may have lost their messages.

A worker does this only for its own queues, so a queue that nobody reads does not grow.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Update, select, tuple_, update

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.db.prepared import frequent_read
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import Queue
from teamlore.jobs.models import PUBLISHED, Job

# How much longer an overdue job waits while its queue holds messages, which may include its own.
_IN_LINE_SECONDS = 45

_QUEUE = tuple_(Job.kind, Job.lane)
_IS_OVERDUE = Job.republish_at < db_now()
_OVERDUE_QUEUES = select(Job.kind, Job.lane).where(PUBLISHED, _IS_OVERDUE).distinct()


def forget_overdue(database: Database, broker: Broker, queues: Sequence[Queue]) -> None:
    """Unpublish the jobs that should have been claimed by now.

    A long queue is slow too. Repeating its messages would only make it longer.
    """
    with frequent_read(database) as tx:
        overdue = [Queue(*row) for row in tx.connection().execute(_OVERDUE_QUEUES)]
    for queue in overdue:
        if queue not in queues:
            continue
        grace_seconds = 0 if broker.is_empty(queue) else _IN_LINE_SECONDS
        is_lost = Job.republish_at < db_now(-grace_seconds)
        with database.write() as tx:
            tx.execute_and_count(_unpublish(_QUEUE.in_([queue]), is_lost))


def forget_all(tx: Tx, queues: Sequence[Queue]) -> None:
    """Unpublish every job of these queues, since a broker in memory starts empty."""
    tx.execute_and_count(_unpublish(_QUEUE.in_(queues)))


def forget_unsent(tx: Tx, job_ids: Sequence[str]) -> None:
    """Unpublish jobs that the broker refused."""
    tx.execute_and_count(_unpublish(Job.id.in_(job_ids)).values(publishes=0))


def _unpublish(*conditions: ColumnElement[bool]) -> Update:
    published = select(Job.id).where(PUBLISHED, *conditions)
    unlocked = published.with_for_update(skip_locked=True, key_share=True)
    return update(Job).where(Job.id.in_(unlocked)).values(republish_at=None)
