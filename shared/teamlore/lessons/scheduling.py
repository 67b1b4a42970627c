"""Decide when a session's turns are read for lessons."""

from sqlalchemy import exists, select

from teamlore.common.event_log import LOG_SESSION
from teamlore.db.database import Database, Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import HAS_UNLEARNED, HOT_SESSION, Session
from teamlore.jobs import ledger
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.jobs.payloads import Learn

_FEEDS_WITHOUT_LESSONS = (HOT_SESSION, LOG_SESSION)


def schedule(tx: Tx, session: Session) -> None:
    """Submit a job for the turns of a locked session that are distilled, and not yet read."""
    if session.learned_seq < session.distilled_seq:
        ledger.submit(
            tx, Learn(), session.job_options, scope_id=session.scope_id, session_id=session.id
        )


def schedule_backlog(database: Database) -> None:
    """Submit a job for each session that is behind and has none, as after an upgrade."""
    # A job that failed would fail again. Like a cancelled one, it is retried only on request.
    has_job = exists().where(
        Job.session_id == Session.id,
        Job.kind == Learn.kind,
        Job.status.in_((*UNFINISHED, JobStatus.FAILED, JobStatus.CANCELLED)),
    )
    behind = select(Session.id).where(
        HAS_UNLEARNED,
        Session.purged_at.is_(None),
        Session.external_id.not_in(_FEEDS_WITHOUT_LESSONS),
        ~has_job,
    )
    with database.read() as tx:
        session_ids = tx.scalars(behind.order_by(Session.id)).all()
    for session_id in session_ids:
        with database.write() as tx:
            session = sessions.lock(tx, session_id)
            options = ledger.JobOptions(lane=Lane.BULK)
            ledger.submit(tx, Learn(), options, scope_id=session.scope_id, session_id=session_id)
