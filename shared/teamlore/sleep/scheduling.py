"""Start cycles: on request, and when a scope that has changed goes quiet."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import exists, select

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.evidence.models import HotRow, Session
from teamlore.jobs import ledger
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.jobs.payloads import Consolidate, Sleep
from teamlore.memories.models import Memory, SleepProgress
from teamlore.scopes.models import Scope
from teamlore.search.models import IndexTotals
from teamlore.sleep import phases, reflection
from teamlore.sleep.models import Cycle

# After a cycle fails or is cancelled, the scope gets no automatic cycle for this long.
_PAUSE_AFTER_STOP = timedelta(days=1)


def unfinished_job(tx: Tx, scope_id: int) -> Job | None:
    """Return the job of the scope's whole cycle that is waiting or running, if there is one."""
    statement = select(Job).where(Job.status.in_(UNFINISHED), Job.work_key == _work_key(scope_id))
    return tx.scalar(statement.limit(1))


def submit(tx: Tx, scope_id: int, options: Sleep, job_options: JobOptions) -> Job:
    """Queue a whole cycle. A scope has one at a time, so this may return another caller's job."""
    work_key = _work_key(scope_id)
    tx.lock(work_key)
    if job := unfinished_job(tx, scope_id):
        return job
    return ledger.submit(tx, options, job_options, scope_id=scope_id, work_key=work_key)


def submit_reflection(tx: Tx, scope_id: int, options: Sleep, job_options: JobOptions) -> Job:
    """Queue a cycle that only reflects. It may run beside a whole one."""
    reflection.require_sources(tx, scope_id, options)
    return ledger.submit(tx, options, job_options, scope_id=scope_id)


def submit_consolidation(
    tx: Tx, scope: Scope, mode: Literal["concat", "summarize"], job_options: JobOptions
) -> Cycle:
    """Queue a cycle that only consolidates the hot rows. It is opened now, so that it has an id."""
    payload = Consolidate(covers_from=scope.created_at, covers_to=tx.now(), hot_mode=mode)
    job = ledger.submit(tx, payload, job_options, scope_id=scope.id)
    return phases.open_cycle(tx, scope.id, job.id, mode)


def submit_for_idle_scopes(database: Database) -> None:
    """Queue a cycle for each scope that has changed and then gone quiet.

    Each scope's job is committed in its own transaction.
    """
    idle_seconds = database.settings.sleep_idle_seconds
    if not idle_seconds:
        return
    with database.read() as tx:
        scope_ids = _scopes_due(tx, idle_seconds)
    for scope_id in scope_ids:
        with database.write() as tx:
            submit(tx, scope_id, Sleep(), JobOptions(lane=Lane.BULK))


def _scopes_due(tx: Tx, idle_seconds: float) -> Sequence[int]:
    is_quiet = IndexTotals.changed_at.is_(None) | (IndexTotals.changed_at < db_now(-idle_seconds))
    has_changed_memory = exists().where(
        Memory.scope_id == IndexTotals.scope_id, Memory.examined < SleepProgress.GRAPHED
    )
    has_hot_rows = exists().where(
        Session.scope_id == IndexTotals.scope_id, HotRow.session_id == Session.id
    )
    recently_stopped = select(Job.scope_id).where(
        Job.status.in_((JobStatus.FAILED, JobStatus.CANCELLED)),
        Job.finished_at > db_now(-_PAUSE_AFTER_STOP.total_seconds()),
        Job.kind == Sleep.kind,
    )
    due = select(IndexTotals.scope_id).where(
        is_quiet, has_changed_memory | has_hot_rows, IndexTotals.scope_id.not_in(recently_stopped)
    )
    return tx.scalars(due).all()


def _work_key(scope_id: int) -> str:
    return f"{Sleep.kind}:{scope_id}"
