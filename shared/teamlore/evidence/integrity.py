"""Check the hash chains of sessions, and repair broken ones.

A check needs a snapshot transaction or the session's lock, so that no append comes in between.

A repair rewrites no event. It records a fingerprint of the damaged events in the scope's log, and
later checks start from there. So the damage stays on record, and any further change is found.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import chain, sessions
from teamlore.evidence.chain import Fault, Link
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, EventColumns, EventRole, Session
from teamlore.evidence.sessions import NewEvent

_EVENTS_PER_FETCH = 500


class Repair(Shape):
    """The record of one repair. It is stored: add fields only with defaults."""

    session_id: str
    # The first fault that was found.
    seq: int
    problem: str
    # The link from which the chain goes on.
    through_seq: int
    head: str
    # The `chain.Fingerprint` of the events up to that link.
    fingerprint: str
    altered_texts: list[str]
    by: str
    at: datetime


@dataclass(frozen=True)
class ChainReport:
    """What a check of a scope's chains found."""

    session_count: int
    event_count: int
    erased_count: int
    # The first fault of each broken session, by the session's external id. The log comes first.
    faults: dict[str, Fault]
    repairs: list[Repair]


def check_scope(tx: Tx, scope_id: int, external_id: str | None = None) -> ChainReport:
    """Check the chain of one session or, if none is named, of every session in the scope."""
    repairs = list_repairs(tx, scope_id)
    chosen = select(Session).filter_by(scope_id=scope_id)
    if external_id:
        chosen = chosen.filter_by(external_id=external_id)
    # False sorts before True, so the log comes first.
    log_first = chosen.order_by(Session.external_id != LOG_SESSION, Session.id)
    checked = tx.scalars(log_first).all()

    faults = {}
    for session in checked:
        if fault := first_fault(tx, session, repairs):
            faults[session.external_id] = fault

    session_ids = chosen.with_only_columns(Session.id)
    count_erased = select(func.count()).where(Event.session_id.in_(session_ids), ~IS_KEPT)
    return ChainReport(
        session_count=len(checked),
        event_count=sum(session.last_seq for session in checked),
        erased_count=tx.scalars(count_erased).one(),
        faults=faults,
        repairs=repairs,
    )


def list_repairs(tx: Tx, scope_id: int) -> list[Repair]:
    """List the scope's repairs, oldest first. A record that was itself changed does not count."""
    log = sessions.find(tx, scope_id, LOG_SESSION)
    if log is None:
        return []
    repairs = []
    for event in _read_events(tx, log, Event.kind == REPAIR):
        is_unchanged = event["digest"] == chain.text_digest(event)
        details = event["details"] or {}
        if is_unchanged and REPAIR in details:
            repairs.append(Repair.model_validate(details[REPAIR]))
    return repairs


def first_fault(tx: Tx, session: Session, repairs: list[Repair] | None = None) -> Fault | None:
    """Find the first break in a session's chain that no repair accounts for.

    A caller that checks many sessions can pass the scope's `repairs`, so that they are read once.
    """
    if repairs is None:
        repairs = list_repairs(tx, session.scope_id)
    session_repairs = [repair for repair in repairs if repair.session_id == session.external_id]
    end = Link(session.last_seq, session.chain_head)
    if not session_repairs:
        return chain.first_fault(_read_events(tx, session), chain.START, end)

    repair = session_repairs[-1]
    if _has_changed_since(tx, session, repair):
        problem = f"was repaired, and an event up to {repair.through_seq} has changed since"
        return Fault(repair.seq, problem)
    later_events = _read_events(tx, session, Event.seq > repair.through_seq)
    return chain.first_fault(later_events, Link(repair.through_seq, repair.head), end)


def repair_if_broken(tx: Tx, scope_id: int, external_id: str, author: str) -> Repair | None:
    """Record a repair if the session's chain is broken. Callers repair a broken log first."""
    log = sessions.lock_or_create(tx, scope_id, LOG_SESSION, author)
    named = select(Session.id).filter_by(scope_id=scope_id, external_id=external_id)
    session = sessions.lock(tx, tx.scalars(named).one())
    fault = first_fault(tx, session)
    if fault is None:
        return None

    # Tampering may have added an event after the recorded end. Its number must not be reused.
    highest_seq = tx.scalar(select(func.max(Event.seq)).filter_by(session_id=session.id)) or 0
    session.last_seq = max(session.last_seq, highest_seq)
    fingerprint = chain.fingerprint(_read_events(tx, session))
    repair = Repair(
        session_id=session.external_id,
        seq=fault.seq,
        problem=fault.problem,
        through_seq=session.last_seq,
        head=session.chain_head,
        fingerprint=fingerprint.links,
        altered_texts=sorted(fingerprint.altered_texts),
        by=author,
        at=tx.now(),
    )
    sessions.append(tx, log, [_as_event(repair)], author=author, branch=None)
    return repair


def _as_event(repair: Repair) -> NewEvent:
    summary = f"Repaired the chain of {repair.session_id}: event {repair.seq} {repair.problem}."
    details = {"event": {"kind": REPAIR}, REPAIR: repair.as_json()}
    return NewEvent(EventRole.TOOL, summary, details=details, kind=REPAIR)


def _has_changed_since(tx: Tx, session: Session, repair: Repair) -> bool:
    current = chain.fingerprint(_read_events(tx, session, Event.seq <= repair.through_seq))
    if current.links != repair.fingerprint:
        return True
    # An altered text may have been erased since, which is no new damage.
    return not current.altered_texts.issubset(repair.altered_texts)


def _read_events(
    tx: Tx, session: Session, *conditions: ColumnElement[bool]
) -> Iterator[EventColumns]:
    """Stream a session's events in order, so that a long one need not fit in memory."""
    statement = (
        select(Event.__table__)
        .where(Event.session_id == session.id, *conditions)
        .order_by(Event.seq)
        .execution_options(yield_per=_EVENTS_PER_FETCH)
    )
    with tx.connection().execute(statement) as rows:
        for row in rows:
            yield row._asdict()
