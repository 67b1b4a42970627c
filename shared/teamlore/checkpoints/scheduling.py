"""Decide when a session is distilled, and freeze each window."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, or_, select

from teamlore.common.limits import WINDOW_CHARS, WINDOW_EVENTS
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import HAS_UNDISTILLED, Event, Session
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Distill
from teamlore.jobs.models import UNFINISHED, Job, JobStatus

IDLE_SECONDS = 600
_STOPPED = (JobStatus.FAILED, JobStatus.CANCELLED)


@dataclass(frozen=True)
class Thresholds:
    min_events: int = 5
    min_interval_ms: int = 600_000
    char_min_interval_ms: int = 600_000
    char_threshold: int = 9_600
    max_events: int = WINDOW_EVENTS
    max_chars: int = WINDOW_CHARS
    is_closeout: bool = False


DEFAULTS = Thresholds()


def due_reasons(session: Session, now: datetime, limits: Thresholds = DEFAULTS) -> list[str]:
    events = session.last_seq - session.distilled_seq
    chars = session.chars - session.distilled_chars
    enough_events, enough_chars = events >= limits.min_events, chars >= limits.char_threshold
    if session.distilled_at is None:
        tests = {
            "initial_char_threshold": enough_chars,
            "initial_event_and_char_threshold": enough_chars and enough_events,
        }
    else:
        waited_ms = (now - session.distilled_at).total_seconds() * 1_000
        tests = {
            "events_and_interval_since_checkpoint": (
                enough_events and waited_ms >= limits.min_interval_ms
            ),
            "char_threshold_since_checkpoint": (
                enough_chars and waited_ms >= limits.char_min_interval_ms
            ),
        }
    # Waiting cannot make a full window any fuller.
    tests["window_full"] = events >= limits.max_events or chars >= limits.max_chars
    return [reason for reason, holds in tests.items() if holds and events]


def next_window(tx: Tx, session: Session, limits: Thresholds = DEFAULTS) -> Distill:
    """The oldest undistilled events within both caps, and at least one if there is one."""
    sizes = tx.scalars(
        select(func.length(Event.content))
        .where(Event.session_id == session.id, Event.seq > session.distilled_seq)
        .order_by(Event.seq)
        .limit(limits.max_events)
    ).all()
    count = chars = 0
    for size in sizes:
        chars += size
        if count and chars > limits.max_chars:
            break
        count += 1
    return Distill(
        after_seq=session.distilled_seq,
        through_seq=session.distilled_seq + count,
        max_events=limits.max_events,
        max_chars=limits.max_chars,
        is_closeout=limits.is_closeout,
    )


def current_job(tx: Tx, session: Session) -> Job | None:
    if session.distill_job_id is None:
        return None
    return tx.get(Job, session.distill_job_id, populate_existing=True)


def submit(
    tx: Tx, session: Session, options: ledger.JobOptions, limits: Thresholds = DEFAULTS
) -> Job:
    window = next_window(tx, session, limits)
    job = ledger.submit(tx, window, options, scope_id=session.scope_id, session_id=session.id)
    session.distill_job_id = job.id
    return job


def assign(tx: Tx, session: Session, lane: str, batch_id: str | None) -> None:
    """Put a locked session, and its waiting job, on a lane and in a batch or none."""
    if (session.lane, session.batch_id) != (lane, batch_id):
        session.lane, session.batch_id = lane, batch_id
        if session.distill_job_id:
            ledger.transfer(tx, session.distill_job_id, session.job_options)


def schedule_next_window(tx: Tx, session: Session, limits: Thresholds = DEFAULTS) -> Job | None:
    """Submit the locked session's next window, if it is due and no job is at it."""
    flushing = session.flush_seq > session.distilled_seq
    if not (flushing or due_reasons(session, tx.now(), limits)):
        return None
    job = current_job(tx, session)
    if job and job.status in UNFINISHED:
        return None
    if job and job.status in _STOPPED and job.payload["afterSeq"] == session.distilled_seq:
        # The same window would fail the same way. Only a request or an idle spell retries it.
        return None
    return submit(tx, session, session.job_options, limits)


def flush_sessions(
    database: Database, *conditions: ColumnElement[bool], idle_only: bool = True
) -> int:
    """Have sessions distilled to their end, and return for how many that was news."""
    stopped_before_last_append = Job.status.in_(_STOPPED) & (Job.finished_at < Session.appended_at)
    statement = (
        select(Session.id)
        .outerjoin(Job, Job.id == Session.distill_job_id)
        .where(HAS_UNDISTILLED, *conditions)
        .where(or_(Session.flush_seq < Session.last_seq, stopped_before_last_append))
    )
    if idle_only:
        statement = statement.where(Session.appended_at < db_now(-IDLE_SECONDS))
    with database.read() as tx:
        session_ids = tx.scalars(statement).all()
    for session_id in session_ids:
        # One transaction each, so that no two session locks are ever held together.
        with database.write() as tx:
            session = sessions.lock(tx, session_id)
            session.flush_seq = session.last_seq
            job = current_job(tx, session)
            if session.distilled_seq < session.last_seq and not (job and job.status in UNFINISHED):
                submit(tx, session, session.job_options)
    return len(session_ids)
