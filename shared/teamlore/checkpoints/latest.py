"""The newest handoffs of a scope, whether or not their turns are distilled yet."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from teamlore.checkpoints import store
from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules import distiller
from teamlore.checkpoints.rules.conversation import fold
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Session

# A read must stay quick however far behind the workers are.
_HEAD_EVENTS = 20
_TAIL_EVENTS = 400
_SESSIONS_CONSIDERED = 5


@dataclass(frozen=True)
class SessionHandoff:
    session: Session
    handoff: Handoff
    branch: str | None
    author: str
    at: datetime
    through_seq: int
    provider: str
    checkpoint: Checkpoint | None
    # Turns after the checkpoint: those that rules folded in on read, and those passed over.
    computed_turns: int = 0
    unread_turns: int = 0


def of_checkpoint(tx: Tx, checkpoint: Checkpoint) -> SessionHandoff:
    return SessionHandoff(
        tx.get_one(Session, checkpoint.session_id),
        store.handoff_of(checkpoint),
        checkpoint.branch,
        checkpoint.author,
        checkpoint.covers_to,
        checkpoint.through_seq,
        checkpoint.provider,
        checkpoint,
    )


def of_session(tx: Tx, session: Session) -> SessionHandoff:
    """Turns that are not distilled yet are folded in by rule. Nothing is stored."""
    checkpoint = store.latest_of_session(tx, session.id)
    distilled = checkpoint.through_seq if checkpoint else 0
    if checkpoint and distilled >= session.last_seq:
        return of_checkpoint(tx, checkpoint)
    head_end = min(distilled + _HEAD_EVENTS, session.last_seq)
    tail_start = max(head_end, session.last_seq - _TAIL_EVENTS)
    events = [
        *sessions.window(tx, session.id, distilled, head_end),
        *sessions.window(tx, session.id, tail_start, session.last_seq),
    ]
    return SessionHandoff(
        session,
        fold(store.handoff_of(checkpoint) if checkpoint else None, events),
        session.branch,
        session.author,
        session.last_event_at or tx.now(),
        session.last_seq,
        checkpoint.provider if checkpoint else distiller.PROVIDER,
        checkpoint,
        computed_turns=len(events),
        unread_turns=tail_start - head_end,
    )


def recent(tx: Tx, scope_id: int, branch: str | None = None) -> list[SessionHandoff]:
    """One handoff for each of the newest sessions, on the branch if one is given."""
    newest = (
        select(Session)
        .where(Session.scope_id == scope_id, Session.last_seq > 0)
        .order_by(Session.last_event_at.desc(), Session.id.desc())
        .limit(_SESSIONS_CONSIDERED)
    )
    if branch is None:
        return [of_session(tx, session) for session in tx.scalars(newest).all()]

    found = {
        session.id: of_session(tx, session)
        for session in tx.scalars(newest.where(Session.branch == branch)).all()
    }
    # A session that has moved to another branch left its last word on this one in a checkpoint.
    left_behind = tx.scalar(
        select(Checkpoint)
        .join(Session)
        .where(Checkpoint.scope_id == scope_id, Checkpoint.branch == branch)
        .where(Session.branch != branch)
        .order_by(*store.LATEST_FIRST)
        .limit(1)
    )
    if left_behind:
        found.setdefault(left_behind.session_id, of_checkpoint(tx, left_behind))
    return sorted(found.values(), key=lambda each: (each.at, each.session.id), reverse=True)
