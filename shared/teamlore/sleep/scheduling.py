"""Start cycles: on request, and when a scope that has changed goes quiet."""

from sqlalchemy import exists, or_, select

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.evidence.models import HotRow, Session
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Sleep
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.memories.models import Memory, SleepProgress
from teamlore.search.models import IndexTotals

_AFTER_A_FAILURE_SECONDS = 86_400


def under_way(tx: Tx, scope_id: int) -> Job | None:
    unfinished = select(Job).where(Job.status.in_(UNFINISHED), Job.work_key == _work_key(scope_id))
    return tx.scalar(unfinished.limit(1))


def submit(tx: Tx, scope_id: int, options: Sleep, job_options: ledger.JobOptions) -> Job:
    """A scope has one cycle at a time, so this may return another's."""
    key = _work_key(scope_id)
    tx.lock(key)
    return under_way(tx, scope_id) or ledger.submit(
        tx, options, job_options, scope_id=scope_id, work_key=key
    )


def submit_for_idle_scopes(database: Database) -> None:
    if not (seconds := database.settings.sleep_idle_seconds):
        return
    scope_id, quiet_since = IndexTotals.scope_id, IndexTotals.changed_at
    has_changed = or_(
        exists().where(Memory.scope_id == scope_id, Memory.examined < SleepProgress.GRAPHED),
        exists().where(Session.scope_id == scope_id, HotRow.session_id == Session.id),
    )
    lately_stopped = select(Job.scope_id).where(
        Job.status.in_((JobStatus.FAILED, JobStatus.CANCELLED)),
        Job.finished_at > db_now(-_AFTER_A_FAILURE_SECONDS),
        Job.kind == Sleep.kind,
    )
    is_quiet = quiet_since.is_(None) | (quiet_since < db_now(-seconds))
    with database.read() as tx:
        due = tx.scalars(
            select(scope_id).where(is_quiet, has_changed, scope_id.not_in(lately_stopped))
        ).all()
    for each in due:
        with database.write() as tx:
            submit(tx, each, Sleep(), ledger.JobOptions(lane=Lane.BULK))


def _work_key(scope_id: int) -> str:
    return f"{Sleep.kind}:{scope_id}"
