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
from teamlore.evidence.models import STANDING_SESSIONS, BranchTip, Session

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


def of_session(tx: Tx, session: Session, tip: BranchTip | None = None) -> SessionHandoff:
    """As of the tip, else the end. Turns past a checkpoint are folded in; nothing is stored."""
    end = tip.seq if tip else session.last_seq
    checkpoint = store.latest_of_session(tx, session.id, Checkpoint.through_seq <= end)
    start = checkpoint.through_seq if checkpoint else 0
    head_end = min(start + _HEAD_EVENTS, end)
    tail_start = max(head_end, end - _TAIL_EVENTS)
    spans = [span for span in ((start, head_end), (tail_start, end)) if span[0] < span[1]]
    events = [event for span in spans for event in sessions.window(tx, session.id, *span)]
    return SessionHandoff(
        session,
        fold(store.handoff_of(checkpoint) if checkpoint else None, events),
        tip.branch if tip else session.branch,
        session.author,
        tip.at if tip else session.last_event_at or tx.now(),
        end,
        checkpoint.provider if checkpoint and not events else distiller.PROVIDER,
        checkpoint,
        computed_turns=len(events),
        unread_turns=tail_start - head_end,
    )


def recent(tx: Tx, scope_id: int, branch: str | None = None) -> list[SessionHandoff]:
    """One handoff for each of the newest sessions, on the branch if one is given."""
    if branch is None:
        newest = tx.scalars(
            select(Session)
            .where(Session.scope_id == scope_id, Session.last_seq > 0)
            .where(Session.purged_at.is_(None), Session.external_id.not_in(STANDING_SESSIONS))
            .order_by(Session.last_event_at.desc(), Session.id.desc())
            .limit(_SESSIONS_CONSIDERED)
        )
        return [of_session(tx, session) for session in newest.all()]
    tips = tx.execute(
        select(Session, BranchTip)
        .join(BranchTip)
        .where(BranchTip.scope_id == scope_id, BranchTip.branch == branch)
        .order_by(BranchTip.at.desc(), Session.id.desc())
        .limit(_SESSIONS_CONSIDERED)
    )
    return [of_session(tx, session, tip) for session, tip in tips.all()]
