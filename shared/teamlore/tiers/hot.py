"""Add to a scope's hot tier, and read it. A hot row is an event that is not yet consolidated."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import HOT_SESSION, Event, EventRole, HotRow, Session
from teamlore.evidence.sessions import NewEvent
from teamlore.graph.extraction import extract
from teamlore.ids import digest
from teamlore.memories import store as memories

_REPEAT_WINDOW = timedelta(hours=1)
_MAX_DETECTED = 10
# "I really prefer tabs", "user dislikes pop-ups"
_PREFERENCE = re.compile(
    r"\b(?:I|we|user) (?:\w+ly |always |never |don't |do not )?"
    r"(?:prefer|use|like|love|recommend|dislike|hate|avoid)s?\b[^.!?\n]{1,200}",
    re.IGNORECASE,
)
# "switched the queue to SQS", "no longer", "Actually, ..."
_CORRECTION = re.compile(
    r"\b(?:changed|switched|moved|migrated|renamed)\b.{1,100} to\b|\bno longer\b|\binstead of\b"
    r"|\b(?:actually|correction)[,:]",
    re.IGNORECASE,
)


class Addition(NamedTuple):
    """A hot row, and whether it was there already."""

    event: Event
    is_repeat: bool


def add(
    tx: Tx,
    scope_id: int,
    content: str,
    *,
    outcome_type: str,
    hints: JsonObject | None,
    metadata: JsonObject,
    author: str,
) -> Addition:
    """Add a hot row, unless one with the same text was seen within the last hour."""
    session = sessions.lock_or_create(tx, scope_id, HOT_SESSION, author)
    memories.lock_scope(tx, scope_id)
    now = tx.now()

    for row in _recent_rows_with_text(tx, session, content, now):
        earlier = _event_at(tx, session, row.seq)
        # A row never changes, so new hints need a new one.
        if hints is None or hints == (earlier.details or {}).get("hints"):
            row.seen_at = now
            return Addition(earlier, is_repeat=True)

    details: JsonObject = {"outcome_type": outcome_type}
    if hints is not None:
        details["hints"] = hints
    details["metadata"] = metadata | _detect_metadata(content)
    event = NewEvent(EventRole.USER, content, details=details)
    sessions.append(tx, session, [event], author=author, branch=None)
    return Addition(_event_at(tx, session, session.last_seq), is_repeat=False)


def _recent_rows_with_text(
    tx: Tx, session: Session, content: str, now: datetime
) -> Sequence[HotRow]:
    return tx.scalars(
        select(HotRow)
        .filter_by(session_id=session.id, content_hash=digest(content))
        .where(HotRow.seen_at > now - _REPEAT_WINDOW)
    ).all()


def _event_at(tx: Tx, session: Session, seq: int) -> Event:
    # A window starts after its first bound, and includes its second.
    return sessions.window(tx, session.id, seq - 1, seq)[0]


def _detect_metadata(content: str) -> JsonObject:
    """Find preferences, corrections and entities in a text, under MemForge's names for them."""
    detected: JsonObject = {}
    if preferences := _PREFERENCE.findall(content):
        detected["_preferences"] = preferences[:_MAX_DETECTED]
    if _CORRECTION.search(content):
        detected["_correction_detected"] = True
    names = [entity.name for entity in extract(content).entities.values()]
    if names:
        detected["_extracted_entities"] = names[:_MAX_DETECTED]
    return detected


def metadata_of(event: Event) -> JsonObject:
    return _object_in_details(event, "metadata")


def hints_of(event: Event) -> JsonObject:
    return _object_in_details(event, "hints")


def _object_in_details(event: Event, name: str) -> JsonObject:
    value = (event.details or {}).get(name)
    # Whoever appends to the hot session through the native operations can put anything there.
    return value if isinstance(value, dict) else {}


def count(tx: Tx, scope_id: int) -> int:
    return int(tx.execute(_select_from_rows(scope_id, func.count())).scalar_one())


def oldest(tx: Tx, scope_id: int, limit: int, *, until: datetime | None = None) -> Sequence[Event]:
    """List the first hot rows in the order that they were added, up to a time if one is given."""
    statement = _select_from_rows(scope_id, Event)
    if until is not None:
        statement = statement.where(Event.created_at <= until)
    return tx.scalars(statement.order_by(HotRow.seq).limit(limit)).all()


def start(tx: Tx, scope_id: int) -> tuple[int, int] | None:
    """Return the ids of the hot session and of its first hot row, or None if the tier is empty."""
    statement = _select_from_rows(scope_id, Event.session_id, Event.id)
    first = tx.execute(statement.order_by(HotRow.seq).limit(1)).first()
    if first is None:
        return None
    return first.session_id, first.id


def _select_from_rows(scope_id: int, *columns: Any) -> Select[Any]:
    return (
        select(*columns)
        .select_from(HotRow)
        .join(Session, Session.id == HotRow.session_id)
        .join(Event, (Event.session_id == HotRow.session_id) & (Event.seq == HotRow.seq))
        .where(Session.scope_id == scope_id, Session.external_id == HOT_SESSION)
    )
