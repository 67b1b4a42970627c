"""Decide when a session is distilled, and which window of its events each job takes."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, or_, select

from teamlore.common.limits import WINDOW_CHARS, WINDOW_EVENTS
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.evidence import sessions
from teamlore.evidence.filters import EVERY_SESSION, SessionFilter
from teamlore.evidence.models import HAS_UNDISTILLED, IS_KEPT, Event, Session
from teamlore.jobs import ledger
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.jobs.payloads import Distill

# A session that has had no append for this long is distilled to its end.
IDLE_SECONDS = 600


@dataclass(frozen=True)
class Thresholds:
    """When a session is due, and how much of it one job takes."""

    # It is due with this many new events, once this long has passed since its last checkpoint.
    min_events: int = 5
    min_interval_ms: int = 600_000
    # It is also due with this many new characters, once this second interval has passed.
    char_threshold: int = 9_600
    char_min_interval_ms: int = 600_000
    # The size of a full window.
    max_events: int = WINDOW_EVENTS
    max_chars: int = WINDOW_CHARS
    # True at the end of a piece of work. The job's safe candidates may then be promoted.
    is_closeout: bool = False
    # True if the caller chose `agent/codex` in place of the server's distiller.
    by_codex: bool = False


DEFAULTS = Thresholds()


def due_reasons(session: Session, now: datetime, limits: Thresholds = DEFAULTS) -> list[str]:
    """Name the thresholds that the session has passed. It is due if there is any."""
    events = session.undistilled_events
    chars = session.undistilled_chars
    if events == 0:
        return []
    has_enough_events = events >= limits.min_events
    has_enough_chars = chars >= limits.char_threshold

    reasons = []
    if session.distilled_at is None:
        if has_enough_chars:
            reasons.append("initial_char_threshold")
        if has_enough_chars and has_enough_events:
            reasons.append("initial_event_and_char_threshold")
    else:
        waited_ms = (now - session.distilled_at).total_seconds() * 1_000
        if has_enough_events and waited_ms >= limits.min_interval_ms:
            reasons.append("events_and_interval_since_checkpoint")
        if has_enough_chars and waited_ms >= limits.char_min_interval_ms:
            reasons.append("char_threshold_since_checkpoint")
    # A full window is due at once, whatever the interval.
    if events >= limits.max_events or chars >= limits.max_chars:
        reasons.append("window_full")
    return reasons


def next_window(tx: Tx, session: Session, limits: Thresholds = DEFAULTS) -> Distill:
    """Choose the oldest undistilled events that fit in a window. The first is always taken."""
    sizes = tx.execute(
        select(Event.seq, func.length(Event.content))
        .where(Event.session_id == session.id, Event.seq > session.distilled_seq, IS_KEPT)
        .order_by(Event.seq)
        .limit(limits.max_events)
    ).all()
    # A correction leaves erased turns. If only those remain, the window passes over them.
    through_seq = session.last_seq
    chars = 0
    for position, (seq, size) in enumerate(sizes):
        chars += size
        if position > 0 and chars > limits.max_chars:
            break
        through_seq = seq
    return Distill(
        after_seq=session.distilled_seq,
        through_seq=through_seq,
        max_events=limits.max_events,
        max_chars=limits.max_chars,
        is_closeout=limits.is_closeout,
        by_codex=limits.by_codex,
    )


def current_job(tx: Tx, session: Session) -> Job | None:
    """Reload the distill job that was last submitted for the session."""
    if session.distill_job_id is None:
        return None
    return tx.get(Job, session.distill_job_id, populate_existing=True)


def is_for_next_window(job: Job, session: Session) -> bool:
    """Say whether a distill job's window starts where the session's checkpoints end."""
    return bool(job.payload["afterSeq"] == session.distilled_seq)


def is_cancelled(session: Session, job: Job | None) -> bool:
    """Say whether the session's current job was cancelled, which stops its distilling.

    Windows are distilled in order, so new turns wait too, until someone asks for the work again.
    """
    if job is None or job.status != JobStatus.CANCELLED:
        return False
    # A purge cancels a feed's job and passes over its window, and the feed goes on.
    if session.is_feed:
        return is_for_next_window(job, session)
    return True


def submit(
    tx: Tx, session: Session, options: ledger.JobOptions, limits: Thresholds = DEFAULTS
) -> Job:
    """Submit a job for the locked session's next window, whether or not it is due."""
    window = next_window(tx, session, limits)
    job = ledger.submit(tx, window, options, scope_id=session.scope_id, session_id=session.id)
    session.distill_job_id = job.id
    return job


def assign(tx: Tx, session: Session, lane: str, batch_id: str | None) -> None:
    """Set the lane and the batch of a locked session, and of its waiting job."""
    if session.lane == lane and session.batch_id == batch_id:
        return
    session.lane = lane
    session.batch_id = batch_id
    if session.distill_job_id:
        ledger.transfer(tx, session.distill_job_id, session.job_options)


def schedule_next_window(tx: Tx, session: Session, limits: Thresholds = DEFAULTS) -> Job | None:
    """Submit the locked session's next window, if it is due and has no unfinished job."""
    if session.undistilled_events == 0:
        return None
    is_flushing = session.flush_seq > session.distilled_seq
    if not is_flushing and not due_reasons(session, tx.now(), limits):
        return None
    job = current_job(tx, session)
    if job and job.status in UNFINISHED:
        return None
    if is_cancelled(session, job):
        return None
    if job and job.status == JobStatus.FAILED and is_for_next_window(job, session):
        # The window would fail again. It is retried only on request, or by `flush_sessions`.
        return None
    return submit(tx, session, session.job_options, limits)


def flush_sessions(
    database: Database, which: SessionFilter = EVERY_SESSION, *, idle_only: bool = True
) -> int:
    """Schedule the distilling of all of the sessions' remaining turns. Count the sessions changed.

    Cancelled work is left alone. Each session gets a transaction of its own, so that no two
    session locks are ever held together.
    """
    with database.read() as tx:
        session_ids = _sessions_to_flush(tx, which, idle_only=idle_only)
    flushed = 0
    for session_id in session_ids:
        with database.write() as tx:
            session = sessions.lock(tx, session_id)
            # If a cancelled job is retried, it goes on to the end.
            session.flush_seq = session.last_seq
            if not is_cancelled(session, current_job(tx, session)):
                flush(tx, session)
                flushed += 1
    return flushed


def _sessions_to_flush(tx: Tx, which: SessionFilter, *, idle_only: bool) -> list[int]:
    has_unflushed_events = Session.flush_seq < Session.last_seq
    has_failed = Job.status == JobStatus.FAILED
    failed_before_last_append = has_failed & (Job.finished_at < Session.appended_at)
    statement = (
        select(Session.id)
        .outerjoin(Job, Job.id == Session.distill_job_id)
        .where(HAS_UNDISTILLED, *which.conditions())
        .where(or_(has_unflushed_events, failed_before_last_append))
    )
    if idle_only:
        statement = statement.where(Session.appended_at < db_now(-IDLE_SECONDS))
    return list(tx.scalars(statement))


def flush(tx: Tx, session: Session) -> None:
    """Have a locked session distilled to its end, even if its last job failed or was cancelled."""
    session.flush_seq = session.last_seq
    job = current_job(tx, session)
    if job and job.status in UNFINISHED:
        # That job schedules the next window when it finishes.
        return
    if session.undistilled_events > 0:
        submit(tx, session, session.job_options)
