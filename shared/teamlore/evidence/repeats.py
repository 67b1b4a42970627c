"""Find turns that are stored already, though not under their own id in their own session.

A turn can come again in three ways:

- A hook reports it before the transcript has it, under an "early id", which is a hash of its text.
  The transcript then brings it again under its real id.
- A forked or resumed conversation copies it, with its id.
- A fork replays it, with a new id and a new time.

The turns of a forgotten conversation count as stored, in every scope.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam, exists, select

from teamlore.common import leaked_text
from teamlore.common.agent_names import AgentName, agent_of_session
from teamlore.common.early_turns import early_id
from teamlore.db.database import Tx
from teamlore.evidence import forgotten, sessions
from teamlore.evidence.models import IS_EARLY, Event, EventRole, Session
from teamlore.evidence.sessions import NewEvent

# The hook's time and the transcript's time for the same turn can differ by this much.
_TIME_TOLERANCE = timedelta(seconds=10)
# Built once, because every append runs it.
_WITH_SAME_ID = (
    select(Event.external_id, Event.content)
    .join(Session)
    .where(Event.external_id.in_(bindparam("ids")), Session.scope_id == bindparam("scope"))
    .where(Session.external_id.startswith(bindparam("agent")))
)


def without_repeats(
    tx: Tx, session: Session, events: Sequence[NewEvent], parents: Sequence[str], author: str
) -> list[NewEvent]:
    """Of the events that an author sends, drop those that repeat stored turns.

    `parents` are the external ids of the sessions that this locked session was forked from.
    """
    fresh = list(events)
    if fresh and session.last_seq:
        fresh = _without_early_turns(tx, session, fresh)
    agent = agent_of_session(session.external_id)
    if fresh and agent and agent.has_global_event_ids:
        fresh = _without_forgotten(tx, fresh, author)
    # Early ids were made from the whole text. What follows compares text as it is stored.
    fresh = sessions.without_erased_text(tx, fresh)
    if fresh and agent and agent.has_global_event_ids:
        fresh = _without_copies(tx, session, fresh, agent)
    if fresh and parents:
        fresh = _without_replay(tx, session, fresh, parents, author)
    return fresh


def _without_early_turns(tx: Tx, session: Session, events: Sequence[NewEvent]) -> list[NewEvent]:
    """Of a turn that both a hook and the transcript report, keep only the first to arrive."""
    early_ids = [early_id(event.role, event.content) for event in events]
    # First case: the hook's report is stored, and the transcript's copy is among these events.
    stored_early = select(Event.external_id, Event.created_at).where(
        Event.session_id == session.id, Event.external_id.in_(early_ids)
    )
    stored_at = dict(tx.execute(stored_early).all())
    if any(leaked_text.MARKER in event.content for event in events):
        stored_at.update(_times_of_rewritten_reports(tx, session))

    # Second case: the transcript's copy is stored, and the hook's report is among these events.
    reports = {
        report_id: event
        for event, report_id in zip(events, early_ids, strict=True)
        if event.external_id == report_id
    }
    if reports:
        stored_at.update(_times_of_transcript_copies(tx, session, reports))

    fresh = []
    for event, report_id in zip(events, early_ids, strict=True):
        if report_id not in stored_at or _is_said_again(event, stored_at[report_id]):
            fresh.append(event)
    return fresh


def _times_of_rewritten_reports(tx: Tx, session: Session) -> dict[str, datetime]:
    """Give the times of the reports that a string was erased from, by their present text's id."""
    has_marker = Event.content.contains(leaked_text.MARKER)
    reports = select(Event).where(Event.session_id == session.id, IS_EARLY, has_marker)
    return {early_id(turn.role, turn.content): turn.created_at for turn in tx.scalars(reports)}


def _times_of_transcript_copies(
    tx: Tx, session: Session, reports: dict[str, NewEvent]
) -> dict[str, datetime]:
    """Map each report's early id to the time of its stored copy, plus the tolerance."""
    earliest = min(report.created_at or tx.now() for report in reports.values())
    recent_turns = select(Event).where(
        Event.session_id == session.id,
        Event.created_at >= earliest - _TIME_TOLERANCE,
        Event.role != EventRole.TOOL,
    )
    times = {}
    for turn in tx.scalars(recent_turns):
        report_id = early_id(turn.role, turn.content)
        if report_id in reports:
            times[report_id] = turn.created_at + _TIME_TOLERANCE
    return times


def _is_said_again(event: NewEvent, stored_at: datetime) -> bool:
    """Say whether an event is so much later than the stored turn that it is a new, equal turn."""
    return event.created_at is not None and event.created_at > stored_at + _TIME_TOLERANCE


def _without_forgotten(tx: Tx, events: Sequence[NewEvent], author: str) -> list[NewEvent]:
    """Drop a fork's copies of forgotten turns, also of those that only a hook had reported."""
    if not forgotten.has_any_turn(tx, author):
        return list(events)
    early_ids = [early_id(event.role, event.content) for event in events]
    own_ids = [event.external_id for event in events if event.external_id]
    said_at = forgotten.times_of_turns(tx, author, {*early_ids, *own_ids})

    fresh = []
    for event, report_id in zip(events, early_ids, strict=True):
        if event.external_id != report_id and event.external_id in said_at:
            continue
        if report_id in said_at and _is_said_at(event, said_at[report_id]):
            continue
        fresh.append(event)
    return fresh


def _is_said_at(event: NewEvent, time: datetime) -> bool:
    return event.created_at is not None and abs(event.created_at - time) <= _TIME_TOLERANCE


def _without_copies(
    tx: Tx, session: Session, events: Sequence[NewEvent], agent: AgentName
) -> list[NewEvent]:
    """Drop the events that another of this agent's sessions holds, with the same id and text."""
    ids = [event.external_id for event in events]
    rows = tx.execute(
        _WITH_SAME_ID, {"ids": ids, "scope": session.scope_id, "agent": f"{agent.id}:"}
    )
    stored = {(row.external_id, row.content) for row in rows}

    def is_copy(event: NewEvent) -> bool:
        # An erased turn has no text left to compare.
        was_erased = (event.external_id, "") in stored
        if not was_erased and (event.external_id, event.content) not in stored:
            return False
        # An early id is made from the text, so two sessions can share it by chance.
        return event.external_id != early_id(event.role, event.content)

    return [event for event in events if not is_copy(event)]


def _without_replay(
    tx: Tx, session: Session, events: Sequence[NewEvent], parents: Sequence[str], author: str
) -> list[NewEvent]:
    """Drop the parents' turns at the start of a fork. They have new ids, so compare their text."""
    texts = {event.content for event in events}
    is_parent = (Session.scope_id == session.scope_id) & Session.external_id.in_(parents)
    parent_texts = tx.scalars(
        select(Event.content)
        .join(Session)
        .where(is_parent, Event.content.in_(texts))
        .order_by(Event.id)
    ).all()
    was_purged_here = tx.scalar(select(exists().where(is_parent, Session.purged_at.is_not(None))))
    parent_was_purged = was_purged_here or forgotten.has_any_session(tx, author, parents)
    first_turn_at = tx.scalar(select(Event.created_at).filter_by(session_id=session.id, seq=1))

    if first_turn_at:
        # The fork has turns already, so its transcript is being read again. Events up to the time
        # of its first stored turn are the replay.
        replayed_texts = texts if parent_was_purged else set(parent_texts)
        return [
            event for event in events if not _was_replayed(event, replayed_texts, first_turn_at)
        ]
    if parent_was_purged:
        # Without the parent's text, the replay cannot be told from the fork's own turns. Mark the
        # fork as purged too, so that the purged text is not stored again.
        session.purged_at = tx.now()
        return []
    return list(events[_replay_length(events, parent_texts) :])


def _was_replayed(event: NewEvent, replayed_texts: set[str], first_turn_at: datetime) -> bool:
    if event.created_at is None:
        return False
    return event.created_at <= first_turn_at and event.content in replayed_texts


def _replay_length(events: Sequence[NewEvent], parent_texts: Sequence[str]) -> int:
    """Count the opening events that the parents hold in the same order. A replay may skip some."""
    length = 0
    for text in parent_texts:
        if length < len(events) and events[length].content == text:
            length += 1
    return length
