"""Turn a frozen window of evidence into a checkpoint and candidates."""

from dataclasses import replace

from teamlore.checkpoints import model_distiller, scheduling, store
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules import distiller
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.jobs.kinds import Distill
from teamlore.jobs.leases import GiveUp
from teamlore.review import audit
from teamlore.review.candidates import add_candidates
from teamlore_workers.run import Run


def distill(run: Run, job: Distill) -> None:
    session_id = run.lease.session_id
    if session_id is None:
        raise GiveUp("The job names no session.", code="invalid_payload")
    with run.read() as tx:
        is_next = job.after_seq == tx.get_one(Session, session_id).distilled_seq
        previous = store.latest_of_session(tx, session_id)
        window = sessions.window(tx, session_id, job.after_seq, job.through_seq) if is_next else []

    handoff = store.handoff_of(previous) if previous else None
    draft = None
    if window and (chat := run.chat("distill", window[-1].author)):
        draft = model_distiller.distill(chat, handoff, window)
    elif window:
        draft = distiller.distill(handoff, window)

    with run.finish() as tx:
        session = sessions.lock(tx, session_id)
        checkpoint = draft and store.add(tx, session, window, draft, job_id=run.lease.job_id)
        if draft and checkpoint:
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
            run.result = {"checkpointId": checkpoint.uuid, "memoryCandidateCount": len(added)}
        else:
            covering = store.latest_of_session(
                tx, session_id, Checkpoint.from_seq <= job.after_seq + 1
            )
            run.result = {"checkpointId": covering and covering.uuid, "alreadyDistilled": True}
        limits = replace(
            scheduling.DEFAULTS,
            max_events=job.max_events,
            max_chars=job.max_chars,
            is_closeout=job.is_closeout and session.flush_seq > session.distilled_seq,
        )
        # Evidence may have arrived meanwhile.
        scheduling.schedule_next_window(tx, session, limits)
