"""Record typed events and snapshots, and summarise the log of events."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.continuity import log, snapshots
from teamlore.continuity.log import Logged
from teamlore.continuity.signals import Signals, read_signals
from teamlore.evidence.typed import Status, Typed
from teamlore_gateway.arguments import RARE, Count, Metadata, Moment, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import FOR_AGENTS, FOR_OPERATORS, operation

_MAX_ITEMS = 500


def _drop_blanks_and_repeats(lines: list[str]) -> list[str]:
    return [line for line in dict.fromkeys(lines) if line]


Lines = Annotated[
    list[Query], Field(max_length=_MAX_ITEMS), AfterValidator(_drop_blanks_and_repeats)
]


class RecordEvent(Scoped):
    summary: Text
    kind: Name = Field("note", description="Such as edit, test, decision or risk.")
    status: Status = "info"
    task: Name | None = None
    paths: Lines | None = None
    commands: Lines | None = None
    resolves: Annotated[list[Count], Field(max_length=_MAX_ITEMS)] | None = Field(
        None, description="The n of risks [En]."
    )
    symbols: Annotated[Lines | None, RARE] = None
    refs: Annotated[Lines | None, RARE] = None
    source: Annotated[Name, RARE] = "manual"
    metadata: Annotated[Metadata | None, RARE] = None
    id: Annotated[Name | None, RARE] = Field(None, description="Sending one id twice is harmless.")
    created_at: Annotated[Moment | None, RARE] = None


@operation(Capability.WRITE, FOR_AGENTS)
def record_event(call: Call, request: RecordEvent) -> Logged:
    """Log a step that must outlive a compaction. A failure stays in briefings until the same
    commands pass."""
    author = call.principal.name
    scope = call.writable_scope(request)
    # The scope's log of typed events is stored as a session.
    session = log.lock(call.tx, scope.id, author)
    typed = Typed(
        kind=request.kind,
        status=request.status,
        source=request.source,
        task=request.task,
        paths=request.paths or [],
        symbols=request.symbols or [],
        commands=request.commands or [],
        refs=request.refs or [],
        payload=request.metadata,
        resolves=log.ids_to_resolve(call.tx, session, request.resolves or []),
    )
    event = log.record(
        call.tx,
        session,
        request.summary,
        typed,
        author,
        external_id=request.id,
        at=request.created_at,
    )
    return Logged.from_event(event)


@operation(Capability.READ, FOR_OPERATORS)
def get_signals(call: Call, request: Scoped) -> Signals:
    """What the typed events show: the commonest tasks and paths, decisions and open risks."""
    log_session = call.find_session(request, LOG_SESSION)
    return read_signals(call.tx, log_session)


class TakeSnapshot(Scoped):
    slug: Name = snapshots.DEFAULT_LABEL
    note: Query = ""
    state: Text | None = Field(None, description="What the client saw of its checkout.")
    source: Name = "manual"


class Snapshot(Shape):
    name: str
    text: str
    author: str
    created_at: datetime

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """Describe a snapshot, which is stored as a checkpoint."""
        return cls(
            name=checkpoint.source_ref or "",
            text=checkpoint.summary_text,
            author=checkpoint.author,
            created_at=checkpoint.covers_to,
        )


@operation(Capability.WRITE, FOR_OPERATORS)
def take_snapshot(call: Call, request: TakeSnapshot) -> Snapshot:
    """Keep a note of a milestone, with the checkout's state and the end of the log."""
    scope = call.writable_scope(request)
    snapshot = snapshots.take(
        call.tx,
        scope.id,
        label=request.slug,
        note=request.note,
        checkout_state=request.state,
        source=request.source,
        author=call.principal.name,
    )
    return Snapshot.of(snapshot)


@operation(Capability.READ, FOR_OPERATORS)
def list_snapshots(call: Call, request: ScopedPageRequest) -> list[Snapshot] | Page[Snapshot]:
    """A scope's snapshots, newest first."""
    listing = snapshots.listing(call.scope_id(request))
    return page_of(call.tx, request, "snapshots", listing, Snapshot.of)
