"""In an embedded gateway, hold back embedding and learning while a backfill is being stored.

There they share one interpreter with storing and distilling, which a briefing waits for.
"""

from sqlalchemy import bindparam, func, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.jobs.kinds import KINDS, Queue, ResourceClass
from teamlore.jobs.models import Lane

# A backfill that has stood still for this long holds nothing back.
QUIET_SECONDS = 2
# After so many sessions, more are likely to follow. A smaller backfill never waits for the quiet.
MANY_SESSIONS = 4

_JUST_NOW = db_now(bindparam("offset"))
_COUNT_MOVING = select(func.count(), func.count().filter(HAS_UNDISTILLED)).where(
    Session.lane == Lane.BULK,
    (Session.appended_at > _JUST_NOW) | (Session.distilled_at > _JUST_NOW),
)


def queues_that_go_on(tx: Tx, queues: list[Queue]) -> list[Queue]:
    """Of the queues that have jobs ready, leave out those that have to give way."""
    urgent = [queue for queue in queues if not _can_wait(queue)]
    if tx.settings.embedded and urgent != queues and _is_backfilling(tx):
        return urgent
    return queues


def _can_wait(queue: Queue) -> bool:
    return queue.lane == Lane.BULK and KINDS[queue.kind].resource_class is ResourceClass.CPU


def _is_backfilling(tx: Tx) -> bool:
    moving, undistilled = tx.connection().execute(_COUNT_MOVING, {"offset": -QUIET_SECONDS}).one()
    return bool(undistilled > 0 or moving >= MANY_SESSIONS)
