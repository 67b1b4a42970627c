"""Append a caller's turns to their session, and schedule the job that distills them."""

from collections.abc import Sequence

from teamlore.checkpoints import scheduling
from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.evidence import forgotten, sessions
from teamlore.evidence.models import Event, Session
from teamlore.evidence.repeats import without_repeats
from teamlore.evidence.sessions import NewEvent
from teamlore.jobs.models import Lane


def add_turn(
    tx: Tx,
    session: Session,
    turn: NewEvent,
    *,
    author: str,
    branch: str | None,
    conversation_id: str | None,
) -> Event:
    """Add one live turn to a locked session. It has no id, so it is never taken for a repeat."""
    if session.purged_at:
        raise Conflict("This session was purged, and takes no more turns.", code="session_purged")
    scheduling.assign(tx, session, Lane.LIVE, None)
    sessions.append(tx, session, [turn], author=author, branch=branch)
    scheduling.schedule_next_window(tx, session)
    if conversation_id:
        session.conversation_id = conversation_id
    (stored,) = sessions.window(tx, session.id, session.last_seq - 1, session.last_seq)
    return stored


def add_new_turns(
    tx: Tx,
    session: Session,
    turns: Sequence[NewEvent],
    *,
    author: str,
    branch: str | None,
    lane: Lane,
    batch_id: str | None,
    parents: Sequence[str],
) -> int:
    """Add to a locked session the turns that are not stored yet, and count them.

    `parents` are the external ids of the sessions that it was forked from.
    """
    if session.purged_at:
        _note_dropped_turns(tx, session, turns, author)
    fresh = sessions.unseen(tx, session, turns)
    fresh = without_repeats(tx, session, fresh, parents, author)
    # Assign only if there are new turns. A resend must not remove a session from its capped batch.
    if fresh:
        scheduling.assign(tx, session, lane, batch_id)
        sessions.append(tx, session, fresh, author=author, branch=branch)
    scheduling.schedule_next_window(tx, session)
    return len(fresh)


def _note_dropped_turns(tx: Tx, session: Session, turns: Sequence[NewEvent], author: str) -> None:
    """Record the later turns of a forgotten conversation, since a fork of it would copy them."""
    if forgotten.has_any_session(tx, author, [session.external_id]):
        now = tx.now()
        times = {turn.external_id: turn.created_at or now for turn in turns if turn.external_id}
        forgotten.add_turns(tx, author, session.external_id, times)
