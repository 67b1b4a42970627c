"""Add turns to sessions, and read them back."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.checkpoints import intake
from teamlore.common import limits
from teamlore.common.lessons import COMMITS_SESSION
from teamlore.common.shapes import Shape
from teamlore.erasure import corrections, reverts
from teamlore.evidence import sessions
from teamlore.evidence.models import EventRole
from teamlore.evidence.sessions import NewEvent
from teamlore.ids import new_id
from teamlore.jobs.models import Lane
from teamlore.lessons import scheduling as learning
from teamlore_gateway.arguments import RARE, Metadata, Moment, Name, Names, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import (
    FOR_AGENTS,
    FOR_OPERATORS,
    IN_ESSENTIAL,
    ONLY_IN_ALL,
    operation,
)
from teamlore_gateway.session_routing import lock_session
from teamlore_gateway.views import EventView, InScope

# A larger number would overflow the signed 64-bit integers of both databases.
_SEQ_LIMIT = 2**63
# ContextForge's transcript ingest also sends these roles. Agents should not, so no tool lists them.
_TOOL_ROLES = ("tool_call", "tool_result")
_LISTED_ROLES = WithJsonSchema({"enum": ["user", "assistant"], "type": "string"})


class BeginSession(Scoped):
    session_id: Name | None = None
    conversation_id: Name | None = None


class BeginSessionResult(InScope):
    session_id: str
    conversation_id: str | None


def _say_the_session_id(result: BeginSessionResult) -> str:
    return f"Use the sessionId {result.session_id}"


@operation(Capability.READ, FOR_AGENTS | IN_ESSENTIAL, as_text=_say_the_session_id)
def begin_session(call: Call, request: BeginSession) -> BeginSessionResult:
    """Get a session id for append_raw. A captured session already has one."""
    scope = call.scope_name(request)
    # A new id starts with "cf_", as ContextForge's do.
    return BeginSessionResult(
        session_id=request.session_id or f"cf_{new_id()}",
        conversation_id=request.conversation_id,
        scope_type=scope.type,
        scope_key=scope.key,
    )


class AppendRaw(Scoped):
    session_id: Name
    role: Annotated[Literal["user", "assistant", "tool_call", "tool_result"], _LISTED_ROLES]
    content: Text
    conversation_id: Annotated[Name | None, RARE] = None
    branch: Annotated[Name | None, RARE] = None
    metadata: Annotated[Metadata | None, RARE] = None


def _cite_the_turn(turn: EventView) -> str:
    return f"Stored as {turn.session_id}#{turn.seq}"


@operation(Capability.WRITE, FOR_AGENTS | IN_ESSENTIAL, as_text=_cite_the_turn)
def append_raw(call: Call, request: AppendRaw) -> EventView:
    """Add one user or assistant turn to a session. Not for tool output."""
    role = EventRole.TOOL if request.role in _TOOL_ROLES else EventRole(request.role)
    turn = NewEvent(role, request.content, details=request.metadata)
    session = lock_session(call, request, request.session_id)
    event = intake.add_turn(
        call.tx,
        session,
        turn,
        author=call.principal.name,
        branch=request.branch,
        conversation_id=request.conversation_id,
    )
    return EventView.of(call.tx, event)


class EventInput(Request):
    id: Name | None = None
    role: EventRole
    content: Text
    created_at: Moment | None = None
    metadata: Metadata | None = None

    def as_new_event(self) -> NewEvent:
        return NewEvent(
            role=self.role,
            content=self.content,
            external_id=self.id,
            created_at=self.created_at,
            details=self.metadata,
        )


class AppendEvents(Scoped):
    session_id: Name
    branch: Name | None = None
    events: Annotated[list[EventInput], Field(max_length=limits.BATCH_EVENTS)]
    bulk: bool = Field(False, description="A backfill: its jobs give way to live work.")
    batch_id: Name | None = Field(None, description="The batch that pays. Implies bulk.")
    fork_of: Names = Field(
        default_factory=list, description="Sessions whose turns this one opens by replaying."
    )
    # The ids of stored commits that were reverted since. Only `ingest --git` sends it.
    reverted: SkipJsonSchema[list[Name]] = Field(default_factory=list)
    # Count the turns and store none. Only `import --dry-run` sends it.
    dry_run: SkipJsonSchema[bool] = False


class AppendResult(Shape):
    added: int
    duplicates: int


@operation(Capability.WRITE, FOR_OPERATORS)
def append_events(call: Call, request: AppendEvents) -> AppendResult:
    """Add a batch of turns to a session. An event whose id the session already has is skipped, so
    sending a batch twice is harmless."""
    batch_id = call.open_batch(request.batch_id)
    lane = Lane.BULK if request.bulk or batch_id else Lane.LIVE
    turns = [event.as_new_event() for event in request.events]
    session = lock_session(call, request, request.session_id, turns, request.fork_of)
    added = intake.add_new_turns(
        call.tx,
        session,
        turns,
        author=call.principal.name,
        branch=request.branch,
        lane=lane,
        batch_id=batch_id,
        parents=request.fork_of,
    )
    if request.reverted:
        reverts.erase(call.tx, session, request.reverted)
    if added and session.external_id == COMMITS_SESSION:
        # A feed is never distilled, and it is a distill job that schedules this for a conversation.
        learning.schedule(call.tx, session)
    if request.dry_run:
        call.discard()
    return AppendResult(added=added, duplicates=len(request.events) - added)


class CorrectEvents(Scoped):
    session_id: Name
    events: Annotated[list[EventInput], Field(max_length=limits.BATCH_EVENTS)] = Field(
        default_factory=list, description="Each replaces the turn with its id, or else is inserted."
    )
    before: dict[Name, Name] = Field(
        default_factory=dict, description="For each inserted id, the stored id that it precedes."
    )
    remove: list[Name] = Field(
        default_factory=list, description="The ids of turns that should not have been stored."
    )
    batch_id: Name | None = Field(None, description="The batch that pays for distilling again.")
    fork_of: Names = Field(default_factory=list, description="As in append_events.")


class CorrectResult(Shape):
    added: int
    replaced: int
    removed: int


@operation(Capability.WRITE, ONLY_IN_ALL)
def correct_events(call: Call, request: CorrectEvents) -> CorrectResult:
    """Correct your own session, whose transcript was misread. Its turns keep their ids, and from
    the first wrong one on they get new numbers and are distilled again."""
    batch_id = call.open_batch(request.batch_id)
    if call.find_session(request, request.session_id) is None:
        raise sessions.unknown_session(request.session_id)
    session = lock_session(call, request, request.session_id)
    wanted = corrections.Corrections(
        events=[event.as_new_event() for event in request.events],
        places=request.before,
        removed_ids=request.remove,
        parents=request.fork_of,
    )
    done = corrections.correct(call.tx, session, wanted, call.principal, batch_id)
    return CorrectResult(added=done.added, replaced=done.replaced, removed=done.removed)


class ListEvents(ScopedPageRequest):
    session_id: Name
    from_seq: Annotated[int, Field(ge=1, lt=_SEQ_LIMIT)] = 1


@operation(Capability.READ, FOR_AGENTS)
def list_events(call: Call, request: ListEvents) -> list[EventView] | Page[EventView]:
    """Read a session's turns. To follow a citation [#n], pass fromSeq n."""
    session = call.find_session(request, request.session_id)
    events = sessions.event_listing(session, request.from_seq)
    return page_of(call.tx, request, "events", events, lambda event: EventView.of(call.tx, event))
