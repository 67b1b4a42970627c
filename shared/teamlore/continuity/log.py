"""Write and read a repo's log of typed events.

The log is one session of the scope. Functions that read it accept None if it does not exist yet.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, func, select

from teamlore.common.event_log import CONTEXT_OP, CYCLE, LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, EventRole, OpenRisk, Session
from teamlore.evidence.sessions import NewEvent
from teamlore.evidence.typed import Typed

DECISION_KINDS = ("decision", "adr", "architecture-decision")
# The kind of teamlore's own events, such as sleep cycles and context commits. `newest` omits them.
_ROUTINE = "routine"
_MAX_TALLIES = 12


class Logged(Typed):
    """A typed event as it stands in the log."""

    id: str
    seq: int
    summary: str
    author: str
    created_at: datetime
    hash: str

    @classmethod
    def from_event(cls, event: Event) -> Self:
        typed = Typed.of(event.details)
        return cls(
            kind=typed.kind,
            status=typed.status,
            source=typed.source,
            task=typed.task,
            paths=typed.paths,
            symbols=typed.symbols,
            commands=typed.commands,
            refs=typed.refs,
            payload=typed.payload,
            resolves=typed.resolves,
            id=event.external_id,
            seq=event.seq,
            summary=event.content,
            author=event.author,
            created_at=event.created_at,
            hash=event.hash,
        )


class OpenRisks(NamedTuple):
    events: list[Logged]
    # The number of all open risks, including those that `limit` cut from `events`.
    total: int


class Tally(Shape):
    value: str
    count: int


def lock(tx: Tx, scope_id: int, author: str) -> Session:
    """Lock the scope's log, and create it first if there is none."""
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
    """Append an event to the locked log. If the log has its id already, return that event."""
    is_routine = typed.source == CYCLE or typed.kind == CONTEXT_OP
    event = NewEvent(
        role=EventRole.TOOL,
        content=summary,
        external_id=external_id,
        created_at=at,
        details={"event": typed.model_dump(mode="json", exclude_defaults=True)},
        kind=_ROUTINE if is_routine else None,
    )
    if fresh := sessions.unseen(tx, log, [event]):
        sessions.append(tx, log, fresh, author=author, branch=None)

    in_log = select(Event).filter_by(session_id=log.id)
    if external_id:
        return tx.scalars(in_log.filter_by(external_id=external_id)).one()
    return tx.scalars(in_log.filter_by(seq=log.last_seq)).one()


def ids_to_resolve(tx: Tx, log: Session, seqs: Collection[int]) -> list[str]:
    """Turn the numbers that a briefing shows into the ids that `Typed.resolves` stores."""
    if not seqs:
        return []
    numbered = select(Event.seq, Event.external_id).where(
        Event.session_id == log.id, Event.seq.in_(seqs)
    )
    ids_by_seq = dict(tx.execute(numbered).all())
    unknown_seqs = [seq for seq in seqs if seq not in ids_by_seq]
    if unknown_seqs:
        raise NotFound(f"There is no event {min(unknown_seqs)} to resolve.", code="event_not_found")
    return list(ids_by_seq.values())


def newest(
    tx: Tx, log: Session | None, limit: int, *conditions: ColumnElement[bool]
) -> list[Logged]:
    """List the events that meet the conditions, newest first, without routine or erased ones."""
    if log is None:
        return []
    events = tx.scalars(
        select(Event)
        .where(Event.session_id == log.id, IS_KEPT, Event.kind != _ROUTINE, *conditions)
        .order_by(Event.seq.desc())
        .limit(limit)
    )
    return [Logged.from_event(event) for event in events]


def open_risks(tx: Tx, log: Session | None, limit: int) -> OpenRisks:
    """List the risks that nothing has resolved: failures first, and then the newest first."""
    if log is None:
        return OpenRisks([], total=0)
    total = tx.scalars(select(func.count()).where(OpenRisk.session_id == log.id)).one()
    if total == 0:
        return OpenRisks([], total=0)
    is_same_event = (Event.session_id == OpenRisk.session_id) & (
        Event.external_id == OpenRisk.external_id
    )
    events = tx.scalars(
        select(Event)
        .join_from(OpenRisk, Event, is_same_event)
        .where(OpenRisk.session_id == log.id)
        .order_by(OpenRisk.is_failure.desc(), Event.seq.desc())
        .limit(limit)
    )
    return OpenRisks([Logged.from_event(event) for event in events], total)


def commonest(values: Iterable[str]) -> list[Tally]:
    """Count the values, and list those that occur most often."""
    counts = Counter(values).most_common(_MAX_TALLIES)
    return [Tally(value=value, count=count) for value, count in counts]
