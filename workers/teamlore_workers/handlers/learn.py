"""Read a session's distilled turns for lessons."""

from teamlore.db.database import Database
from teamlore.evidence import sessions, withdrawals
from teamlore.evidence.models import Session
from teamlore.jobs.leases import GiveUp
from teamlore.jobs.payloads import Learn
from teamlore.lessons import failures, scheduling
from teamlore.memories import store as memories
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

_TURNS_PER_JOB = 400
_SWEEP_SECONDS = 300


@handler(Learn)
def learn(run: Run, job: Learn) -> None:
    session_id = run.lease.session_id
    if session_id is None:
        raise GiveUp("The job names no session.", code="invalid_payload")

    with run.read() as tx:
        session = tx.get_one(Session, session_id)
        after_seq = session.learned_seq
        through_seq = min(session.distilled_seq, after_seq + _TURNS_PER_JOB)
        turns = withdrawals.standing(sessions.window(tx, session_id, after_seq, through_seq))

    with run.finish() as tx:
        session = sessions.lock(tx, session_id)
        if session.learned_seq != after_seq:
            # Another job has read these turns meanwhile.
            return
        session.learned_seq = through_seq
        memories.lock_scope(tx, session.scope_id)
        failures.record(tx, session, turns)
        scheduling.schedule(tx, session)


@periodic(seconds=_SWEEP_SECONDS, at_start=True)
def learn_from_backlog(database: Database) -> None:
    scheduling.schedule_backlog(database)
