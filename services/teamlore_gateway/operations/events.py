"""Record typed events and snapshots, and read the signals in them."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.scope_paths import slug
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.continuity import log, records
from teamlore.continuity.log import Logged, Signals
from teamlore.errors import NotFound
from teamlore.evidence.models import Event
from teamlore.evidence.typed import Status, Typed
from teamlore_gateway.arguments import RARE, Count, Metadata, Moment, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, OPERATOR, operation

Lines = Annotated[
    list[Query],
    Field(max_length=500),
    AfterValidator(lambda given: [*filter(None, dict.fromkeys(given))]),
]


class RecordEvent(Scoped):
    summary: Text
    kind: Name = Field("note", description="Such as edit, test, decision or risk.")
    status: Status = "info"
    task: Name | None = None
    paths: Lines | None = None
    commands: Lines | None = None
    resolves: Annotated[list[Count], Field(max_length=500)] | None = Field(
        None, description="The n of risks [En]."
    )
    symbols: Annotated[Lines | None, RARE] = None
    refs: Annotated[Lines | None, RARE] = None
    source: Annotated[Name, RARE] = "manual"
    metadata: Annotated[Metadata | None, RARE] = None
    id: Annotated[Name | None, RARE] = Field(None, description="Sending one id twice is harmless.")
    created_at: Annotated[Moment | None, RARE] = None


@operation(Capability.WRITE, AGENT)
def record_event(call: Call, request: RecordEvent) -> Logged:
    """Log a step that must outlive a compaction. A failure stays in briefings until a success with
    the same commands, or until it is resolved."""
    tx, author, seqs = call.tx, call.principal.name, request.resolves or []
    session = log.lock(tx, call.writable_scope(request).id, author)
    named = select(Event.seq, Event.external_id).where(
        Event.session_id == session.id, Event.seq.in_(seqs)
    )
    resolved = dict(tx.execute(named).all()) if seqs else {}
    if unknown := set(seqs) - resolved.keys():
        raise NotFound(f"There is no event {min(unknown)} to resolve.", code="event_not_found")
    given = request.model_dump(include=set(Typed.model_fields) - {"resolves"}, exclude_none=True)
    typed = Typed(**given, payload=request.metadata, resolves=list(resolved.values()))
    event = log.record(
        tx, session, request.summary, typed, author, external_id=request.id, at=request.created_at
    )
    return Logged.from_event(event)


@operation(Capability.READ, OPERATOR)
def get_signals(call: Call, request: Scoped) -> Signals:
    """What the typed events show: the commonest tasks and paths, decisions and open risks."""
    return log.signals(call.tx, call.find_session(request, LOG_SESSION))


class TakeSnapshot(Scoped):
    slug: Name = "snapshot"
    note: Query = ""
    state: Text | None = Field(None, description="What the client saw of its checkout.")
    source: Name = "manual"


class Snapshot(Shape):
    name: str
    text: str
    author: str
    created_at: datetime

    @classmethod
    def of(cls, row: Checkpoint) -> "Snapshot":
        return cls(
            name=row.source_ref or "",
            text=row.summary_text,
            author=row.author,
            created_at=row.covers_to,
        )


@operation(Capability.WRITE, OPERATOR)
def take_snapshot(call: Call, request: TakeSnapshot) -> Snapshot:
    """Keep a note of a milestone, with the checkout's state and the end of the log."""
    tx, scope, label = call.tx, call.writable_scope(request), slug(request.slug) or "snapshot"
    session = log.lock(tx, scope.id, call.principal.name)
    end = f"Events: {session.last_seq}" + f", the last with hash {session.chain_head}" * bool(
        session.last_seq
    )
    name = f"{tx.now():%Y-%m-%d_%H%M%S}--{label}"
    if tx.scalar(records.of_kind(scope.id, records.SNAPSHOT).filter_by(source_ref=name)):
        name += f"-{session.last_seq}"
    summary = one_line(f"Snapshot {label}" + f": {request.note}" * bool(request.note), 500)
    event = log.record(
        tx,
        session,
        summary,
        Typed(kind=records.SNAPSHOT, source=request.source),
        call.principal.name,
    )
    text = (
        "\n\n".join(filter(None, (f"# Snapshot {name}", request.note, end, request.state))) + "\n"
    )
    return Snapshot.of(records.add(tx, scope.id, records.SNAPSHOT, name, text, {}, event))


@operation(Capability.READ, OPERATOR)
def list_snapshots(call: Call, request: Paged) -> list[Snapshot] | Page[Snapshot]:
    """A scope's snapshots, newest first."""
    found = records.of_kind(call.scope_id(request), records.SNAPSHOT)
    return paginate(
        call.tx, request, "snapshots", found, Snapshot.of, by=Checkpoint.id, descending=True
    )
