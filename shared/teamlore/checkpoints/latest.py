"""Find the newest handoffs of a scope, whether or not their turns are distilled yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from teamlore.checkpoints import store
from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules import distiller
from teamlore.checkpoints.rules.conversation import fold
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import FEED_SESSIONS, BranchTip, Event, Session
from teamlore.scopes.models import ScopeIds

# A read must stay quick however far behind the workers are. So it reads only the first undistilled
# turns, which state the objective, and the last, which show where the work stands.
_HEAD_EVENTS = 20
_TAIL_EVENTS = 400
_RECENT_SESSIONS = 5
# A plan is carried into a new conversation at once, so its own is among the last few before that.
_PLANS_READ = 4
_PLAN_HANDOVER = timedelta(minutes=1)


@dataclass(frozen=True)
class SessionHandoff:
    """A session's handoff as of one of its turns, and where it comes from."""

    session: Session
    handoff: Handoff
    branch: str | None
    author: str
    at: datetime
    through_seq: int
    provider: str
    checkpoint: Checkpoint | None
    # How many turns after the checkpoint were applied by rule just now, and how many were skipped.
    computed_turns: int = 0
    unread_turns: int = 0

    @property
    def has_moved_on(self) -> bool:
        """Whether the session went on, on another branch."""
        return self.branch != self.session.branch


class _Backlog(NamedTuple):
    events: list[Event]
    skipped: int


def of_session(tx: Tx, session: Session, tip: BranchTip | None = None) -> SessionHandoff:
    """Build a session's handoff as of a branch's tip or, by default, of its last turn.

    Turns after the last checkpoint are applied to its handoff by rule. Nothing is stored.
    """
    if tip is None:
        through_seq = session.last_seq
        branch = session.branch
        at = session.last_event_at or tx.now()
    else:
        through_seq = tip.seq
        branch = tip.branch
        at = tip.at

    checkpoint = store.latest_of_session(tx, session.id, Checkpoint.through_seq <= through_seq)
    distilled_seq = checkpoint.through_seq if checkpoint else 0
    if session.distilled_seq <= through_seq:
        # This is past the checkpoint if the turns between them were erased.
        distilled_seq = session.distilled_seq
    backlog = _read_backlog(tx, session, distilled_seq, through_seq)
    if checkpoint and not backlog.events:
        handoff = store.handoff_of(checkpoint)
        provider = checkpoint.provider
    else:
        handoff = fold(store.handoff_of(checkpoint) if checkpoint else None, backlog.events)
        provider = distiller.PROVIDER
    return SessionHandoff(
        session=session,
        handoff=handoff,
        branch=branch,
        author=session.author,
        at=at,
        through_seq=through_seq,
        provider=provider,
        checkpoint=checkpoint,
        computed_turns=len(backlog.events),
        unread_turns=backlog.skipped,
    )


def handoffs_of(tx: Tx, chosen: Sequence[Session]) -> dict[int, Handoff]:
    """Build each session's handoff, by its id. One statement reads all that are fully distilled."""
    is_last = (Checkpoint.session_id == Session.id) & (Checkpoint.through_seq == Session.last_seq)
    up_to_date = select(Checkpoint).join(Session, is_last)
    checkpoints = tx.scalars(up_to_date.where(Session.id.in_([session.id for session in chosen])))
    by_session = {checkpoint.session_id: checkpoint for checkpoint in checkpoints}
    handoffs = {}
    for session in chosen:
        if checkpoint := by_session.get(session.id):
            handoffs[session.id] = store.handoff_of(checkpoint)
        else:
            handoffs[session.id] = of_session(tx, session).handoff
    return handoffs


def _read_backlog(tx: Tx, session: Session, after_seq: int, through_seq: int) -> _Backlog:
    """Read a range of events. If the range is long, skip its middle."""
    head_end = min(after_seq + _HEAD_EVENTS, through_seq)
    tail_start = max(head_end, through_seq - _TAIL_EVENTS)
    events = []
    if after_seq < head_end:
        events += sessions.window(tx, session.id, after_seq, head_end)
    if tail_start < through_seq:
        events += sessions.window(tx, session.id, tail_start, through_seq)
    return _Backlog(events, skipped=tail_start - head_end)


def recent(
    tx: Tx,
    scope_ids: ScopeIds,
    branch: str | None = None,
    limit: int = _RECENT_SESSIONS,
    known: Sequence[SessionHandoff] = (),
) -> list[SessionHandoff]:
    """Build the handoffs of the newest sessions, on the branch if one is given, newest first.

    One-shot runs, such as a script's request for a commit message, come after all other sessions.
    A handoff that is `known` already is not built again.
    """
    newest = _newest(tx, scope_ids, branch, Session.is_one_shot.is_not(True), limit)
    if room := limit - len(newest):
        newest += _newest(tx, scope_ids, branch, Session.is_one_shot.is_(True), room)

    by_turn = {(record.session.id, record.through_seq): record for record in known}
    return [
        by_turn.get((session.id, tip.seq if tip else session.last_seq))
        or of_session(tx, session, tip)
        for session, tip in newest
    ]


def that_planned(tx: Tx, record: SessionHandoff) -> SessionHandoff | None:
    """Find the conversation that ended with the plan which this one accepted."""
    plan = record.handoff.accepted_plan
    if plan is None:
        return None
    session = record.session
    first_turn_at = select(func.min(Event.created_at)).where(Event.session_id == session.id)
    began_at = tx.scalar(first_turn_at) or record.at
    ended_before = Session.last_event_at <= began_at + _PLAN_HANDOVER
    by_same_person = (Session.author == session.author) & (Session.id != session.id)
    candidates = _newest(tx, [session.scope_id], None, ended_before & by_same_person, _PLANS_READ)
    for candidate, _ in candidates:
        earlier = of_session(tx, candidate)
        if earlier.handoff.unanswered_plan == plan:
            return earlier
    return None


def _newest(
    tx: Tx, scope_ids: ScopeIds, branch: str | None, condition: ColumnElement[bool], limit: int
) -> list[tuple[Session, BranchTip | None]]:
    if branch is None:
        newest_sessions = tx.scalars(
            select(Session)
            .where(Session.scope_id.in_(scope_ids), Session.last_seq > 0, condition)
            .where(Session.purged_at.is_(None), Session.external_id.not_in(FEED_SESSIONS))
            .order_by(Session.last_event_at.desc(), Session.id.desc())
            .limit(limit)
        ).all()
        return [(session, None) for session in newest_sessions]

    newest_tips = tx.execute(
        select(Session, BranchTip)
        .join(BranchTip)
        .where(BranchTip.scope_id.in_(scope_ids), BranchTip.branch == branch, condition)
        .order_by(BranchTip.at.desc(), Session.id.desc())
        .limit(limit)
    ).all()
    return [(session, tip) for session, tip in newest_tips]
