"""Read a session's distilled turns for lessons: its failures, and its most promising paragraphs."""

from collections.abc import Sequence

from teamlore.db.database import Database, Tx
from teamlore.evidence import sessions, withdrawals
from teamlore.evidence.models import Session
from teamlore.jobs.leases import GiveUp, Snooze
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.payloads import Learn
from teamlore.lessons import failures, filtering, judging, known, scheduling, unjudged
from teamlore.lessons.filtering import Kept
from teamlore.lessons.likeness import Likeness
from teamlore.memories import store as memories
from teamlore.spend.catalog import chat_model
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

_TURNS_PER_JOB = 400
_SNOOZE_SECONDS = 1
_SWEEP_SECONDS = 300


@handler(Learn)
def learn(run: Run, job: Learn) -> None:
    session_id = run.lease.session_id
    if session_id is None:
        raise GiveUp("The job names no session.", code="invalid_payload")

    with run.read() as tx:
        session = tx.get_one(Session, session_id)
        after_seq = session.learned_seq
        # While a session is distilled again, `distilled_seq` is behind what was read.
        distilled_seq = max(session.distilled_seq, after_seq)
        through_seq = min(distilled_seq, after_seq + _TURNS_PER_JOB)
        window = sessions.window(tx, session_id, after_seq, through_seq)
    turns = withdrawals.standing(window)

    likeness = Likeness.for_settings(run.services.settings)
    kept = filtering.keep(turns, likeness)
    has_judge = chat_model(run.services.settings, "lesson") is not None
    best = [] if has_judge else unjudged.worth_proposing(kept)
    if best:
        with run.read() as tx:
            known_texts = known.texts_of(known.load(tx, run.lease.scope_id))
        likeness.prepare(known_texts)

    with run.finish() as tx:
        session = sessions.lock(tx, session_id)
        if session.learned_seq != after_seq:
            # Another job has read these turns meanwhile.
            scheduling.schedule(tx, session)
            return
        if len(sessions.window(tx, session_id, after_seq, through_seq)) < len(window):
            raise Snooze("Some of its turns were erased meanwhile.", _SNOOZE_SECONDS)
        session.learned_seq = through_seq

        failures.record(tx, session, turns)
        filtering.save(tx, session, kept)
        run.result = {"kept": len(kept), "proposed": _propose(tx, session, best, likeness)}
        if has_judge:
            memories.lock_scope(tx, session.scope_id)
            options = JobOptions(lane=session.lane, batch_id=session.batch_id)
            judging.schedule(tx, session.scope_id, options)
        scheduling.schedule(tx, session)


@periodic(seconds=_SWEEP_SECONDS, at_start=True)
def learn_from_backlog(database: Database) -> None:
    scheduling.schedule_backlog(database)


def _propose(tx: Tx, session: Session, best: Sequence[Kept], likeness: Likeness) -> int:
    if not best:
        return 0
    memories.lock_scope(tx, session.scope_id)
    inbox = unjudged.Inbox(tx, session.scope_id, likeness, session.job_options)
    return sum(inbox.offer(paragraph) for paragraph in best)
