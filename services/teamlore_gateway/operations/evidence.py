"""Sessions and their events."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints import scheduling
from teamlore.common import limits
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, EventRole, Session
from teamlore.evidence.repeats import without_repeats
from teamlore.evidence.sessions import NewEvent
from teamlore.ids import new_id
from teamlore.jobs.models import Lane
from teamlore_gateway.arguments import RARE, Metadata, Moment, Name, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, OPERATOR, operation
from teamlore_gateway.views import EventView, InScope


class BeginSession(Scoped):
    session_id: Name | None = None
    conversation_id: Name | None = None


class Begun(InScope):
    session_id: str
    conversation_id: str | None


@operation(Capability.READ, AGENT)
def begin_session(call: Call, request: BeginSession) -> Begun:
    """Get a session id for evidence that you will send with append_raw. Stores nothing. A
    captured Claude Code or Codex session already has its id."""
    scope = call.scope_name(request)
    return Begun(
        session_id=request.session_id or f"cf_{new_id()}",
        conversation_id=request.conversation_id,
        scope_type=scope.type,
        scope_key=scope.key,
    )


class AppendRaw(Scoped):
    session_id: Name
    role: Literal["user", "assistant"]
    content: Text
    conversation_id: Annotated[Name | None, RARE] = None
    branch: Annotated[Name | None, RARE] = None
    metadata: Annotated[Metadata | None, RARE] = None


@operation(Capability.WRITE, AGENT)
def append_raw(call: Call, request: AppendRaw) -> EventView:
    """Add one user or assistant turn to a session, to be distilled later. Not for tool output."""
    event = NewEvent(EventRole(request.role), request.content, details=request.metadata)
    session, _ = _append(call, request, [event], Lane.LIVE, None)
    if session.purged_at:
        raise Conflict("This session was purged, and takes no more turns.", code="session_purged")
    session.conversation_id = request.conversation_id or session.conversation_id
    (stored,) = sessions.window(call.tx, session.id, session.last_seq - 1, session.last_seq)
    return EventView.of(call.tx, stored)


class EventInput(Request):
    id: Name | None = None
    role: EventRole
    content: Text
    created_at: Moment | None = None
    metadata: Metadata | None = None


class AppendEvents(Scoped):
    session_id: Name
    branch: Name | None = None
    events: Annotated[list[EventInput], Field(max_length=limits.BATCH_EVENTS)]
    bulk: bool = Field(False, description="A backfill: its jobs give way to live work.")
    batch_id: Name | None = Field(None, description="The batch that pays. Implies bulk.")
    fork_of: Annotated[list[Name], Field(max_length=100)] = Field(
        default_factory=list, description="Sessions whose turns this one opens by replaying."
    )


class Appended(Shape):
    added: int
    duplicates: int


@operation(Capability.WRITE, OPERATOR)
def append_events(call: Call, request: AppendEvents) -> Appended:
    """Add a batch of turns to a session. An event whose id the session already has is skipped, so
    sending a batch twice is harmless."""
    events = [
        NewEvent(event.role, event.content, event.id, event.created_at, event.metadata)
        for event in request.events
    ]
    lane = Lane.BULK if request.bulk or request.batch_id else Lane.LIVE
    _, added = _append(call, request, events, lane, call.open_batch(request.batch_id))
    return Appended(added=added, duplicates=len(events) - added)


def _append(
    call: Call,
    request: AppendRaw | AppendEvents,
    events: list[NewEvent],
    lane: Lane,
    batch_id: str | None,
) -> tuple[Session, int]:
    scope, author = call.writable_scope(request), call.principal.name
    # The row lock orders appends, so sequence numbers have no gaps.
    session = sessions.lock_or_create(call.tx, scope.id, request.session_id, author)
    fresh = sessions.unseen(call.tx, session, events)
    if isinstance(request, AppendEvents):
        fresh = without_repeats(call.tx, session, fresh, request.fork_of)
    # Sending old turns again must not take a session out of its batch, and so from under its cap.
    if fresh:
        scheduling.assign(call.tx, session, lane, batch_id)
        sessions.append(call.tx, session, fresh, author=author, branch=request.branch)
    scheduling.schedule_next_window(call.tx, session)
    return session, len(fresh)


class ListEvents(Paged):
    session_id: Name
    from_seq: Annotated[int, Field(ge=1, lt=2**63)] = 1


@operation(Capability.READ, AGENT)
def list_events(call: Call, request: ListEvents) -> list[EventView] | Page[EventView]:
    """Read a session's turns in order. To follow a briefing's citation [#n], pass fromSeq n."""
    session = call.find_session(request, request.session_id)
    events = select(Event).where(
        Event.session_id.in_([session.id] if session else []),
        Event.seq >= request.from_seq,
        IS_KEPT,
    )
    return paginate(
        call.tx, request, "events", events, lambda row: EventView.of(call.tx, row), by=Event.seq
    )
