"""Check a session's chain, and mend a broken one. Use a snapshot, or lock the session.

A repair rewrites no event. It records in the log what the damaged stretch looks like, and the chain
goes on from there. So the damage stays on record, and any further change is found.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import chain, sessions
from teamlore.evidence.models import REPAIR, Event, EventRole, Session
from teamlore.evidence.sessions import NewEvent


class Fault(NamedTuple):
    seq: int
    problem: str


class Repair(Shape):
    session_id: str
    seq: int
    problem: str
    through_seq: int
    head: str
    fingerprint: str
    altered_texts: list[str]
    by: str
    at: datetime


def repairs(tx: Tx, scope_id: int) -> list[Repair]:
    """Oldest first. One that was itself changed does not count."""
    log = sessions.find(tx, scope_id, LOG_SESSION)
    found = _events(tx, log, Event.kind == REPAIR) if log else ()
    whole = (each for each in found if each["digest"] == chain.text_digest(each))
    return [
        Repair.model_validate(each["details"][REPAIR])
        for each in whole
        if REPAIR in (each["details"] or {})
    ]


def first_fault(tx: Tx, session: Session, known: list[Repair] | None = None) -> Fault | None:
    known = repairs(tx, session.scope_id) if known is None else known
    last = next((each for each in reversed(known) if each.session_id == session.external_id), None)
    start = (last.through_seq, last.head) if last else (0, "")
    if last:
        links, altered = chain.fingerprint(_events(tx, session, Event.seq <= start[0]))
        if links != last.fingerprint or not altered.issubset(last.altered_texts):
            return Fault(last.seq, f"was repaired, and an event up to {start[0]} has changed since")
    later = _events(tx, session, *[Event.seq > start[0]] * bool(last))
    found = chain.first_fault(later, session.last_seq, session.chain_head, start)
    return Fault(*found) if found else None


def repair(tx: Tx, session: Session, log: Session, fault: Fault, by: str) -> Repair:
    """Both are locked. Repair the log first, if it is broken too."""
    highest = tx.scalar(select(func.max(Event.seq)).filter_by(session_id=session.id)) or 0
    session.last_seq = max(session.last_seq, highest)
    links, altered = chain.fingerprint(_events(tx, session))
    record = Repair(
        session_id=session.external_id,
        **fault._asdict(),
        through_seq=session.last_seq,
        head=session.chain_head,
        fingerprint=links,
        altered_texts=sorted(altered),
        by=by,
        at=tx.now(),
    )
    summary = f"Repaired the chain of {session.external_id}: event {fault.seq} {fault.problem}."
    details = {"event": {"kind": REPAIR}, REPAIR: record.as_json()}
    event = NewEvent(EventRole.TOOL, summary, details=details, kind=REPAIR)
    sessions.append(tx, log, [event], author=by, branch=None)
    return record


def _events(tx: Tx, session: Session, *conditions: ColumnElement[bool]) -> Iterator[dict[str, Any]]:
    events = Event.__table__.select().where(Event.session_id == session.id, *conditions)
    with tx.connection().execute(
        events.order_by(Event.seq).execution_options(yield_per=500)
    ) as rows:
        yield from (row._asdict() for row in rows)
