"""Distill a session to its end because a caller asks, without waiting for a threshold."""

from dataclasses import replace
from typing import NamedTuple

from teamlore.checkpoints import scheduling
from teamlore.checkpoints.scheduling import Thresholds
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.jobs import ledger
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.jobs.payloads import Distill
from teamlore.spend import batches


class Submission(NamedTuple):
    job: Job
    # False if the job was there before, and already does what was asked.
    is_new: bool


def submit_distill(
    tx: Tx,
    session: Session,
    options: JobOptions,
    limits: Thresholds,
    *,
    batch_id: str | None,
    resumes_cancelled: bool,
) -> Submission:
    """Submit a job for the session's next window, or return the existing one.

    Each job schedules the following window. This locks the session, and moves it into the batch if
    one is given. The job takes the session's lane and batch, and not those in `options`.

    Cancelled work stays cancelled, unless `resumes_cancelled` or a new batch takes over from a
    cancelled one.
    """
    if repeat := ledger.find_repeat(tx, Distill.kind, options, scope_id=session.scope_id):
        return Submission(repeat, is_new=False)

    session = sessions.lock(tx, session.id)
    if not session.has_turns:
        raise sessions.unknown_session(session.external_id)
    session.flush_seq = session.last_seq

    last_job = scheduling.current_job(tx, session)
    if last_job and scheduling.is_cancelled(session, last_job):
        has_new_batch = batch_id is not None and batches.is_cancelled(tx, last_job.batch_id)
        if not (resumes_cancelled or has_new_batch):
            return Submission(last_job, is_new=False)

    if batch_id and session.undistilled_events > 0:
        scheduling.assign(tx, session, Lane.BULK, batch_id)
    elif resumes_cancelled and batches.is_cancelled(tx, session.batch_id):
        scheduling.assign(tx, session, session.lane, None)

    # Read again, since a change of batch moves the job.
    current = scheduling.current_job(tx, session)
    # A new idempotency key needs a new job, because the key is stored on the job.
    if current and options.idempotency_key is None and _can_be_reused(current, session, limits):
        return Submission(current, is_new=False)

    options = replace(
        options,
        lane=session.lane,
        batch_id=session.batch_id,
        priority=options.priority or session.job_options.priority,
    )
    return Submission(scheduling.submit(tx, session, options, limits), is_new=True)


def _can_be_reused(job: Job, session: Session, limits: Thresholds) -> bool:
    """Say whether a new job would only repeat this one's work."""
    has_other_model = job.payload.get("byCodex", False) != limits.by_codex
    if has_other_model and job.status in (JobStatus.PARKED, JobStatus.FAILED):
        return False
    if job.status in UNFINISHED:
        return True
    if job.status == JobStatus.FAILED:
        return scheduling.is_for_next_window(job, session)
    return job.status == JobStatus.SUCCEEDED and session.undistilled_events == 0
