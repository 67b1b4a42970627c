"""Summarise a fixed range of a session's turns into a checkpoint and candidate memories."""

from collections.abc import Sequence
from dataclasses import replace

from teamlore.checkpoints import model_distiller, scheduling, store
from teamlore.checkpoints.handoff import Draft
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules import distiller
from teamlore.db.database import Database, Tx
from teamlore.erasure import retractions
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, Session
from teamlore.jobs.leases import GiveUp
from teamlore.jobs.payloads import Distill
from teamlore.lessons import scheduling as learning
from teamlore.logs import log
from teamlore.providers.chat import Refused
from teamlore.review import audit
from teamlore.review.candidates import add_candidates
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run


@handler(Distill)
def distill(run: Run, job: Distill) -> None:
    session_id = run.lease.session_id
    if session_id is None:
        raise GiveUp("The job names no session.", code="invalid_payload")

    with run.read() as tx:
        distilled_seq, previous = store.progress_of_session(tx, session_id)
        is_next_window = job.after_seq == distilled_seq
        window: Sequence[Event] = []
        if is_next_window:
            window = sessions.window(tx, session_id, job.after_seq, job.through_seq)

    draft = _summarise(run, job, previous, window) if window else None

    with run.finish() as tx:
        session = sessions.lock(tx, session_id)
        checkpoint = None
        if draft:
            # This returns None if another job has distilled the window meanwhile.
            checkpoint = store.add(
                tx, session, window, draft, after_seq=job.after_seq, job_id=run.lease.job_id
            )
        elif is_next_window and job.after_seq == session.distilled_seq:
            # The window holds only erased turns.
            session.distilled_seq = job.through_seq

        if draft and checkpoint:
            retractions.apply_rewinds(tx, session, window)
            added = _propose_candidates(tx, job, session, checkpoint, window, draft)
            run.result |= {"checkpointId": checkpoint.uuid, "memoryCandidateCount": added}
        else:
            covering_id = _covering_checkpoint_id(tx, job, session)
            run.result = {"checkpointId": covering_id, "alreadyDistilled": True}

        # Evidence may have arrived meanwhile.
        _schedule_next_window(tx, job, session)


@periodic(seconds=30)
def distill_idle_sessions(database: Database) -> None:
    scheduling.flush_sessions(database)


def _summarise(
    run: Run, job: Distill, previous: Checkpoint | None, window: Sequence[Event]
) -> Draft:
    handoff = store.handoff_of(previous) if previous else None
    chat = run.chat("distill", window[-1].author, by_codex=job.by_codex)
    if chat is None:
        return distiller.distill(handoff, window)
    try:
        return model_distiller.distill(chat, handoff, window)
    except Refused as refusal:
        # If the job failed, every later window of the session would wait behind this one.
        log.warning("distilled_by_rule", code=refusal.code)
        run.result["byRuleBecause"] = refusal.message
        return distiller.distill(handoff, window)


def _propose_candidates(
    tx: Tx,
    job: Distill,
    session: Session,
    checkpoint: Checkpoint,
    window: Sequence[Event],
    draft: Draft,
) -> int:
    """Store the draft's suggestions and submit their audit. Returns how many are new."""
    added, strengthened = add_candidates(
        tx, checkpoint, window, draft.suggestions, session.job_options
    )
    if added or strengthened:
        audit.submit(
            tx,
            [*added, *strengthened],
            session.job_options,
            checkpoint_id=checkpoint.uuid,
            is_closeout=job.is_closeout,
        )
    return len(added)


def _covering_checkpoint_id(tx: Tx, job: Distill, session: Session) -> str | None:
    """Find the checkpoint that covers the start of the job's window."""
    first_seq = job.after_seq + 1
    checkpoint = store.latest_of_session(tx, session.id, Checkpoint.from_seq <= first_seq)
    return checkpoint.uuid if checkpoint else None


def _schedule_next_window(tx: Tx, job: Distill, session: Session) -> None:
    # A closeout or a choice of model that spans several windows carries over to the next job.
    flush_is_unfinished = session.flush_seq > session.distilled_seq
    limits = replace(
        scheduling.DEFAULTS,
        max_events=job.max_events,
        max_chars=job.max_chars,
        is_closeout=job.is_closeout and flush_is_unfinished,
        by_codex=job.by_codex and flush_is_unfinished,
    )
    if scheduling.schedule_next_window(tx, session, limits) is None:
        # Only now, so that one job reads the turns of several windows.
        learning.schedule(tx, session)
