"""Move a private conversation into its repo.

Only its turns move. Its handoff and lessons may draw on the author's other private conversations,
so they are erased, and made again from what the team may read.
"""

from sqlalchemy import select

from teamlore.blame import store as line_digests
from teamlore.blame.models import LineEdit
from teamlore.checkpoints import intake, scheduling
from teamlore.common.line_digests import Written
from teamlore.db.database import Tx
from teamlore.erasure import checkpoints, locks, purge
from teamlore.erasure.plans import targets_of
from teamlore.errors import Conflict
from teamlore.evidence import privacy, sessions
from teamlore.evidence.models import Session
from teamlore.jobs.models import Lane


def share(tx: Tx, private: Session, repo_id: int, author: str) -> int:
    """Share a private session, and count the turns that the repo did not have."""
    locks.stop_jobs(tx, [private.scope_id])
    private = sessions.lock(tx, private.id)
    if private.purged_at:
        raise Conflict("This conversation was erased.", code="session_purged")
    if checkpoints.are_irreplaceable(tx, private):
        message = "Some of its turns were erased for their age, so it cannot be shared whole."
        raise Conflict(message, code="not_shareable")
    public = sessions.lock_or_create(tx, repo_id, private.external_id, author)
    if public.purged_at:
        raise Conflict("The repo's copy of this conversation was erased.", code="session_purged")

    locks.lock_scopes(tx, [private.scope_id, repo_id])
    added = _copy_turns(tx, private, public)
    _copy_line_digests(tx, private, public)
    public.conversation_id = private.conversation_id or public.conversation_id
    public.working_context = private.working_context or public.working_context
    public.flush_seq = public.last_seq
    scheduling.schedule_next_window(tx, public)

    private.shared_at = tx.now()
    purge.run(tx, targets_of([private]), author)
    return added


def _copy_turns(tx: Tx, private: Session, public: Session) -> int:
    added = 0
    for run in privacy.runs_of_turns(tx, private):
        added += intake.add_new_turns(
            tx,
            public,
            run.turns,
            author=run.author,
            branch=run.branch,
            lane=Lane.LIVE,
            batch_id=None,
            parents=(),
        )
    return added


def _copy_line_digests(tx: Tx, private: Session, public: Session) -> None:
    for edit in tx.scalars(select(LineEdit).filter_by(session_id=private.id)).all():
        written = {edit.external_id: Written.model_validate(edit.written)}
        line_digests.record(tx, public, edit.salt, written, author=None)
