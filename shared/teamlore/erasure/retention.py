"""Erase old turns. Checkpoints and memories made from them stay."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, select

from teamlore.checkpoints import scheduling
from teamlore.common.shapes import Shape
from teamlore.db.database import Database, Tx
from teamlore.erasure import turns
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, HotRow, Session
from teamlore.jobs.models import JobStatus
from teamlore.search import embeddings


class SessionPruning(Shape):
    session_id: str
    deleted_raw_events: int = 0
    eligible_raw_events: int
    blocked_raw_events: int
    reason: str | None


def prune(
    database: Database,
    age: timedelta,
    *conditions: ColumnElement[bool],
    force: bool = False,
    dry_run: bool = False,
) -> tuple[datetime, list[SessionPruning]]:
    """Returns the cutoff too. Only `force` takes turns that no checkpoint covers."""
    with database.read() as tx:
        cutoff = tx.now() - age
        has_old = exists().where(Event.session_id == Session.id, Event.created_at < cutoff, IS_KEPT)
        session_ids = tx.scalars(select(Session.id).where(has_old, *conditions)).all()
    done = []
    for session_id in session_ids:
        with database.write() as tx:
            done.append(_prune(tx, sessions.lock(tx, session_id), cutoff, force, dry_run))
    if any(each.deleted_raw_events for each in done):
        with database.write() as tx:
            embeddings.delete_unused(tx)
    return cutoff, done


def _prune(
    tx: Tx, session: Session, cutoff: datetime, force: bool, dry_run: bool
) -> SessionPruning:
    own, is_old = (Event.session_id == session.id, IS_KEPT), Event.created_at < cutoff
    through, reason = session.distilled_seq, "not_covered_by_a_checkpoint"
    if force:
        # Distilling goes on from one place, so it can skip only an unbroken run.
        young = tx.scalar(select(func.min(Event.seq)).where(*own, ~is_old, Event.seq > through))
        through = young - 1 if young else session.last_seq
    elif (job := scheduling.current_job(tx, session)) and job.status == JobStatus.FAILED:
        through, reason = 0, "last_distill_failed"
    elif first_hot := tx.scalar(select(func.min(HotRow.seq)).filter_by(session_id=session.id)):
        through, reason = first_hot - 1, "not_consolidated"
    is_free = Event.seq <= through
    counts = select(func.count().filter(is_free), func.count().filter(~is_free))
    eligible, blocked = tx.execute(counts.where(*own, is_old)).one()
    result = SessionPruning(
        session_id=session.external_id,
        eligible_raw_events=eligible,
        blocked_raw_events=blocked,
        reason=reason if blocked else None,
    )
    if not dry_run:
        skipped = select(func.sum(func.length(Event.content))).where(*own, is_free)
        session.distilled_chars += tx.scalar(skipped.where(Event.seq > session.distilled_seq)) or 0
        session.distilled_seq = max(session.distilled_seq, through)
        result.deleted_raw_events = turns.erase(tx, session, is_old, is_free)[0]
    return result
