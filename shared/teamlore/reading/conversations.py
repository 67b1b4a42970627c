"""List a scope's conversations, each with a title and a short name."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select

from teamlore.checkpoints import latest, purpose
from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.evidence import forgotten, references
from teamlore.evidence.filters import HistoryFilter, history_conditions
from teamlore.evidence.models import (
    FEED_SESSIONS,
    HOT_SESSION,
    IS_KEPT,
    BranchTip,
    Event,
    EventRole,
    Session,
)
from teamlore.review.overruled import overruled_in
from teamlore.scopes.reach import Reach

_TITLE_CHARS = 120
_TURNS_BEFORE = 3
_TURNS_AFTER = 20
_FEED_TITLES = {
    COMMITS_SESSION: "The repo's commits",
    INSTRUCTIONS_SESSION: "The repo's instruction files",
    LOG_SESSION: "The repo's log of typed events",
    HOT_SESSION: "MemForge's hot tier",
}


class Conversation(Shape):
    session_id: str
    short_id: str
    title: str
    # Who added to it last, and who sent its first turn.
    author: str
    begun_by: str
    # The branch of its last turn, and all that it was on, the latest first.
    branch: str | None
    branches: list[str]
    # The number of its last turn.
    last_seq: int
    last_event_at: datetime | None
    # Only its author can read it.
    private: bool


def newest_first(
    tx: Tx, reach: Reach, wanted: HistoryFilter, begun_by: str | None = None
) -> Listing[Session]:
    statement = (
        select(Session)
        .where(Session.scope_id.in_(reach.own_ids), Session.purged_at.is_(None))
        .where(Session.last_seq > 0, Session.external_id.not_in(FEED_SESSIONS))
        .where(*history_conditions(tx, reach.own_ids, wanted))
    )
    if begun_by is not None:
        statement = statement.where(forgotten.BEGUN_BY == begun_by)  # noqa: SIM300
    return Listing(statement, first_by=Session.last_event_at, by=Session.id, descending=True)


def describe(tx: Tx, reach: Reach, sessions: Sequence[Session]) -> list[Conversation]:
    """Describe sessions, in the same order."""
    if not sessions:
        return []
    session_ids = [session.id for session in sessions]
    short_ids = references.short_ids(tx, reach.own_ids, session_ids)
    overruled = overruled_in(tx, session_ids)
    titles = _titles(tx, sessions)
    beginners = _beginners(tx, session_ids)
    branches = _branches(tx, session_ids)
    return [
        Conversation(
            session_id=session.external_id,
            short_id=short_ids[session.id],
            title=one_line(overruled.marked(titles[session.id]), _TITLE_CHARS),
            author=session.author,
            begun_by=beginners[session.id],
            branch=session.branch,
            branches=branches[session.id],
            last_seq=session.last_seq,
            last_event_at=session.last_event_at,
            private=reach.is_private(session.scope_id),
        )
        for session in sessions
    ]


def request_behind(tx: Tx, session: Session, seq: int) -> Event | None:
    """Find the last prompt up to this turn. The entries of a feed answer no prompt."""
    if session.is_feed:
        return None
    prompts = select(Event).filter_by(session_id=session.id, role=EventRole.USER).where(IS_KEPT)
    return tx.scalar(prompts.where(Event.seq <= seq).order_by(Event.seq.desc()).limit(1))


def exchange_around(tx: Tx, session: Session, seq: int) -> tuple[int, int]:
    """Return the first and the last turn to show around one, within its prompt and answer."""
    if session.is_feed:
        return seq, seq
    request = request_behind(tx, session, seq)
    prompts = select(func.min(Event.seq)).filter_by(session_id=session.id, role=EventRole.USER)
    next_prompt = tx.scalar(prompts.where(Event.seq > seq, IS_KEPT))
    first = request.seq if request else 1
    last = next_prompt - 1 if next_prompt else session.last_seq
    return max(first, seq - _TURNS_BEFORE), min(last, seq + _TURNS_AFTER)


def _beginners(tx: Tx, session_ids: Sequence[int]) -> dict[int, str]:
    began = select(Session.id, forgotten.BEGUN_BY).where(Session.id.in_(session_ids))
    return dict(tx.execute(began).all())


def _branches(tx: Tx, session_ids: Sequence[int]) -> defaultdict[int, list[str]]:
    tips = select(BranchTip).where(BranchTip.session_id.in_(session_ids), BranchTip.branch != "")
    branches = defaultdict(list)
    for tip in tx.scalars(tips.order_by(BranchTip.seq.desc())):
        branches[tip.session_id].append(tip.branch)
    return branches


def _titles(tx: Tx, sessions: Sequence[Session]) -> dict[int, str]:
    handoffs = latest.handoffs_of(tx, [session for session in sessions if not session.is_feed])
    titles = {}
    for session in sessions:
        if session.is_feed:
            titles[session.id] = _FEED_TITLES[session.external_id]
        else:
            titles[session.id] = _title(tx, session, handoffs[session.id])
    return titles


def _title(tx: Tx, session: Session, handoff: Handoff) -> str:
    if chosen := purpose.choose([handoff], session.branch):
        return chosen.goal.text
    return headline(handoff) or _first_words(tx, session)


def _first_words(tx: Tx, session: Session) -> str:
    turns = select(Event.content).filter_by(session_id=session.id).where(IS_KEPT)
    prompts_first = turns.order_by(Event.role != EventRole.USER, Event.seq)
    return tx.scalar(prompts_first.limit(1)) or ""
