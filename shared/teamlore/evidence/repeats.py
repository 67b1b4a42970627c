"""Turns that are stored already, though not under their own id in their own session."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import exists, select

from teamlore.common.early_turns import early_id
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, EventRole, Session
from teamlore.evidence.sessions import NewEvent

# Its ids are unique across sessions, and a fork or a resumed conversation copies them.
_KEEPS_IDS = "claude_code:"
# A transcript can stamp a turn just after the hook that reported it has run.
_EARLY_SLACK = timedelta(seconds=10)


def without_repeats(
    tx: Tx, session: Session, events: Sequence[NewEvent], parents: Sequence[str]
) -> list[NewEvent]:
    fresh = _not_sent_early(tx, session, events) if session.last_seq and events else list(events)
    if fresh and session.external_id.startswith(_KEEPS_IDS):
        fresh = _not_copied(tx, session, fresh)
    return _not_replayed(tx, session, fresh, parents) if fresh and parents else fresh


def _not_sent_early(tx: Tx, session: Session, events: Sequence[NewEvent]) -> list[NewEvent]:
    ids = [early_id(event.role, event.content) for event in events]
    found = select(Event.external_id, Event.created_at).where(
        Event.session_id == session.id, Event.external_id.in_(ids)
    )
    sent_at = dict(tx.execute(found).all())
    if early := {twin: e for e, twin in zip(events, ids, strict=True) if e.external_id == twin}:
        # The other way round: another upload had the transcript's own copy.
        first = min(each.created_at or tx.now() for each in early.values()) - _EARLY_SLACK
        stored = select(Event).where(Event.session_id == session.id, Event.created_at >= first)
        sent_at |= {
            twin: event.created_at + _EARLY_SLACK
            for event in tx.scalars(stored.where(Event.role == EventRole.ASSISTANT))
            if (twin := early_id(event.role, event.content)) in early
        }
    return [
        event
        for event, twin in zip(events, ids, strict=True)
        if twin not in sent_at
        or (event.created_at and event.created_at > sent_at[twin] + _EARLY_SLACK)
    ]


def _not_copied(tx: Tx, session: Session, events: Sequence[NewEvent]) -> list[NewEvent]:
    same_ids = (
        select(Event.external_id, Event.content)
        .join(Session)
        .where(Event.external_id.in_([event.external_id for event in events]))
        .where(Session.scope_id == session.scope_id, Session.external_id.startswith(_KEEPS_IDS))
    )
    copied = {tuple(row) for row in tx.execute(same_ids)}
    return [
        event
        for event in events
        # An erased turn has no text left to compare.
        if copied.isdisjoint({(event.external_id, event.content), (event.external_id, "")})
        or event.external_id == early_id(event.role, event.content)
    ]


def _not_replayed(
    tx: Tx, session: Session, events: Sequence[NewEvent], parents: Sequence[str]
) -> list[NewEvent]:
    """A replay has new ids and times, so it is known by its words, in the parents' order."""
    said = tx.scalars(
        select(Event.content)
        .join(Session)
        .where(Session.scope_id == session.scope_id, Session.external_id.in_(parents))
        .where(Event.content.in_({event.content for event in events}))
        .order_by(Event.id)
    ).all()
    named = (Session.scope_id == session.scope_id, Session.external_id.in_(parents))
    was_purged = tx.scalar(select(exists().where(*named, Session.purged_at.is_not(None))))
    if began := tx.scalar(select(Event.created_at).filter_by(session_id=session.id, seq=1)):
        # The file is being read again, and what came before the fork's first turn was its replay.
        known = {event.content for event in events} if was_purged else set(said)
        return [
            e for e in events if not (e.content in known and e.created_at and e.created_at <= began)
        ]
    if was_purged:
        # With the parent's words gone, nothing tells the replay from the fork's own turns.
        session.purged_at = tx.now()
        return []
    remaining = iter(said)
    own = next((n for n, event in enumerate(events) if event.content not in remaining), len(events))
    return list(events[own:])
