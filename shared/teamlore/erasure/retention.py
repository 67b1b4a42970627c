"""Erase old turns. Checkpoints and memories made from them stay."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from teamlore.access import audit_log
from teamlore.access.principal import Principal
from teamlore.checkpoints import scheduling
from teamlore.common.shapes import Shape
from teamlore.common.text import counted
from teamlore.db.database import Database, Tx
from teamlore.erasure import turns, vectors
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, HotRow, Session
from teamlore.jobs.models import JobStatus
from teamlore.scopes.models import ScopeIds

_NOT_COVERED_REASON = "not_covered_by_a_checkpoint"


class SessionPruning(Shape):
    """What became of one session's old turns. `reason` says why some were blocked."""

    session_id: str
    deleted_raw_events: int = 0
    eligible_raw_events: int
    blocked_raw_events: int
    reason: str | None


class Pruning(NamedTuple):
    cutoff: datetime
    sessions: list[SessionPruning]


class _Boundary(NamedTuple):
    """The last turn of a session that may be erased, and why later ones may not."""

    last_seq: int
    reason: str


def prune(
    database: Database,
    age: timedelta,
    scope_ids: ScopeIds | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    by: Principal | None = None,
) -> Pruning:
    """Erase the turns that are older than `age`, in these scopes or in all.

    Turns that no checkpoint covers are erased only with `force`. Each session has its own
    transaction. If someone asked for this, `by` puts it in the audit log.
    """
    with database.read() as tx:
        cutoff = tx.now() - age
        session_ids = _sessions_with_old_turns(tx, cutoff, scope_ids)
    results = []
    for session_id in session_ids:
        with database.read() if dry_run else database.write() as tx:
            session = tx.get_one(Session, session_id) if dry_run else sessions.lock(tx, session_id)
            result = _prune_session(tx, session, cutoff, force=force, dry_run=dry_run)
            if by and result.deleted_raw_events:
                subject = f"{counted(result.deleted_raw_events, 'turn')} of {session.external_id}"
                scope_id = session.scope_id
                audit_log.record(tx, by, "prune_raw_events", scope_id=scope_id, subject=subject)
        results.append(result)
    if any(result.deleted_raw_events for result in results):
        vectors.delete_unused(database)
    return Pruning(cutoff, results)


def _sessions_with_old_turns(tx: Tx, cutoff: datetime, scope_ids: ScopeIds | None) -> list[int]:
    old_turns = exists().where(Event.session_id == Session.id, Event.created_at < cutoff, IS_KEPT)
    session_ids = select(Session.id).where(old_turns)
    if scope_ids is not None:
        session_ids = session_ids.where(Session.scope_id.in_(scope_ids))
    return list(tx.scalars(session_ids))


def _prune_session(
    tx: Tx, session: Session, cutoff: datetime, *, force: bool, dry_run: bool
) -> SessionPruning:
    boundary = _forced_boundary(tx, session, cutoff) if force else _safe_boundary(tx, session)
    is_old = Event.created_at < cutoff
    is_eligible = Event.seq <= boundary.last_seq
    counts = select(func.count().filter(is_eligible), func.count().filter(~is_eligible))
    eligible, blocked = tx.execute(counts.where(_is_kept_in(session), is_old)).one()

    deleted = 0
    if not dry_run:
        _mark_as_distilled(tx, session, boundary.last_seq)
        deleted = len(turns.erase(tx, session, is_old, is_eligible).event_ids)
    return SessionPruning(
        session_id=session.external_id,
        deleted_raw_events=deleted,
        eligible_raw_events=eligible,
        blocked_raw_events=blocked,
        reason=boundary.reason if blocked else None,
    )


def _safe_boundary(tx: Tx, session: Session) -> _Boundary:
    """Stop before the first turn that has yet to be distilled or consolidated."""
    job = scheduling.current_job(tx, session)
    if job and job.status == JobStatus.FAILED:
        return _Boundary(last_seq=0, reason="last_distill_failed")
    first_hot_seq = tx.scalar(select(func.min(HotRow.seq)).filter_by(session_id=session.id))
    if first_hot_seq:
        return _Boundary(first_hot_seq - 1, "not_consolidated")
    return _Boundary(session.distilled_seq, _NOT_COVERED_REASON)


def _forced_boundary(tx: Tx, session: Session, cutoff: datetime) -> _Boundary:
    """Stop before the first turn that is newer than the cutoff and not yet distilled.

    A session has one `distilled_seq`, so distilling can skip only an unbroken run of turns.
    """
    first_recent_seq = tx.scalar(
        select(func.min(Event.seq))
        .where(_is_kept_in(session))
        .where(Event.created_at >= cutoff, Event.seq > session.distilled_seq)
    )
    last_seq = first_recent_seq - 1 if first_recent_seq else session.last_seq
    return _Boundary(last_seq, _NOT_COVERED_REASON)


def _mark_as_distilled(tx: Tx, session: Session, last_seq: int) -> None:
    """Move the session's distilled position past the turns that are about to lose their text."""
    skipped_chars = tx.scalar(
        select(func.sum(func.length(Event.content)))
        .where(_is_kept_in(session))
        .where(Event.seq > session.distilled_seq, Event.seq <= last_seq)
    )
    session.distilled_chars += skipped_chars or 0
    session.distilled_seq = max(session.distilled_seq, last_seq)


def _is_kept_in(session: Session) -> ColumnElement[bool]:
    """Match the session's events whose text has not been erased."""
    return (Event.session_id == session.id) & IS_KEPT
