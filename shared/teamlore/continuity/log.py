"""Write and read a repo's log of typed events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Self

from sqlalchemy import ColumnElement, Select, func, select

from teamlore.common.event_log import CONTEXT_OP, CYCLE, LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, EventRole, OpenRisk, Session
from teamlore.evidence.sessions import NewEvent
from teamlore.evidence.typed import Typed

_READ, _LISTED = 500, 12
# The kind of event that teamlore records of its own doings. It is no news to an agent.
_ROUTINE = "routine"
DECISION_KINDS = ("decision", "adr", "architecture-decision")


class Logged(Typed):
    id: str
    seq: int
    summary: str
    author: str
    created_at: datetime
    hash: str

    @classmethod
    def from_event(cls, event: Event) -> Self:
        own = {name: getattr(event, name) for name in ("seq", "author", "created_at", "hash")}
        return cls(
            **vars(Typed.of(event.details)), **own, id=event.external_id, summary=event.content
        )


def lock(tx: Tx, scope_id: int, author: str) -> Session:
    return sessions.lock_or_create(tx, scope_id, LOG_SESSION, author)


def record(
    tx: Tx,
    log: Session,
    summary: str,
    typed: Typed,
    author: str,
    *,
    external_id: str | None = None,
    at: datetime | None = None,
) -> Event:
    """In the locked log. An id that it holds already adds nothing."""
    details = {"event": typed.model_dump(mode="json", exclude_defaults=True)}
    kind = _ROUTINE if typed.source == CYCLE or typed.kind == CONTEXT_OP else None
    if fresh := sessions.unseen(
        tx, log, [NewEvent(EventRole.TOOL, summary, external_id, at, details, kind)]
    ):
        sessions.append(tx, log, fresh, author=author, branch=None)
    which = Event.external_id == external_id if external_id else Event.seq == log.last_seq
    return tx.scalars(select(Event).where(Event.session_id == log.id, which)).one()


def newest(
    tx: Tx, log: Session | None, limit: int, *conditions: ColumnElement[bool]
) -> list[Logged]:
    found = select(Event).where(
        Event.session_id == (log.id if log else 0), IS_KEPT, Event.kind != _ROUTINE, *conditions
    )
    return [
        Logged.from_event(each)
        for each in tx.scalars(found.order_by(Event.seq.desc()).limit(limit))
    ]


def open_risks(tx: Tx, log: Session | None, limit: int) -> tuple[list[Logged], int]:
    """Failures first, and the newest first. Also how many there are."""
    own: Select[Any] = select(OpenRisk).filter_by(session_id=log.id if log else 0)
    same = (Event.session_id == OpenRisk.session_id) & (Event.external_id == OpenRisk.external_id)
    found = (
        own.join(Event, same)
        .with_only_columns(Event)
        .order_by(OpenRisk.is_failure.desc(), Event.seq.desc())
    )
    total = tx.scalar(own.with_only_columns(func.count())) or 0
    return [
        Logged.from_event(each) for each in (tx.scalars(found.limit(limit)) if total else [])
    ], total


class Tally(Shape):
    value: str
    count: int


class Signals(Shape):
    top_tasks: list[Tally]
    top_paths: list[Tally]
    top_symbols: list[Tally]
    top_commands: list[Tally]
    recent_decisions: list[Logged]
    open_risks: list[Logged]
    recent_successes: list[Logged]
    counts: dict[str, int]
    latest_event: Logged | None


def signals(tx: Tx, log: Session | None) -> Signals:
    """Of the last 500 events, without routine ones. A risk stays open however old it is."""
    events = newest(tx, log, _READ)
    risks, open_count = open_risks(tx, log, _LISTED)
    return Signals(
        top_tasks=commonest(filter(None, (each.task for each in events))),
        **{
            f"top_{name}": commonest(listed(events, name))
            for name in ("paths", "symbols", "commands")
        },
        recent_decisions=[
            e for e in events if e.kind in DECISION_KINDS or "decision" in e.summary.lower()
        ][:_LISTED],
        open_risks=risks,
        recent_successes=[each for each in events if each.status == "success"][:_LISTED],
        counts={"events": log.last_seq if log else 0, "openRisks": open_count},
        latest_event=events[0] if events else None,
    )


def listed(events: Sequence[Logged], name: str) -> list[str]:
    return [value for each in events for value in getattr(each, name)]


def commonest(values: Iterable[str]) -> list[Tally]:
    return [
        Tally(value=value, count=count) for value, count in Counter(values).most_common(_LISTED)
    ]
