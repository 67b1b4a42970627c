"""Find the sessions whose turns wait to be distilled."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.checkpoints import scheduling
from teamlore.db.database import Tx
from teamlore.evidence.filters import SessionFilter
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.jobs.models import Job
from teamlore.scopes.models import Scope


class SessionDue(NamedTuple):
    session: Session
    scope: Scope
    reasons: list[str]


def find_due(tx: Tx, which: SessionFilter, limit: int) -> list[SessionDue]:
    """Find the sessions that are past a threshold or idle, least recently appended to first."""
    now = tx.now()
    undistilled = (
        select(Session, Scope, Job)
        .join_from(Session, Scope)
        .outerjoin(Job, Job.id == Session.distill_job_id)
        .where(HAS_UNDISTILLED, *which.conditions())
        .order_by(Session.appended_at)
    )
    due = []
    for session, scope, job in tx.execute(undistilled):
        if scheduling.is_cancelled(session, job):
            continue
        reasons = scheduling.due_reasons(session, now)
        if _is_idle(session, now):
            reasons.append("idle")
        if reasons:
            due.append(SessionDue(session, scope, reasons))
    return due[:limit]


def count_undistilled(tx: Tx, which: SessionFilter) -> int:
    """Count the sessions that are not distilled to their end."""
    count = select(func.count(Session.id)).where(HAS_UNDISTILLED, *which.conditions())
    return tx.scalars(count).one()


def _is_idle(session: Session, now: datetime) -> bool:
    if session.appended_at is None:
        return False
    return (now - session.appended_at).total_seconds() > scheduling.IDLE_SECONDS
