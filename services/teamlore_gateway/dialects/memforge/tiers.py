"""Adding to the hot tier, and moving rows between the tiers."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.redaction import MARKER
from teamlore.errors import NotFound
from teamlore.evidence.models import Event, HotRow
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Consolidate
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, COLD, Memory, Trust
from teamlore.sleep import phases, undo
from teamlore.sleep.scoring import IS_WARM
from teamlore.tiers import hot, warm
from teamlore_gateway.arguments import Metadata, Name, Share, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    TOOLS,
    OfAgent,
    OwnData,
    Plain,
    Row,
    RowId,
    row_fields,
)
from teamlore_gateway.operations.sleep import finished_cycle
from teamlore_gateway.registry import operation

_AT_ONCE = 200


class Hints(Plain):
    importance: Share | None = None
    topic: Annotated[str, Field(max_length=200)] | None = None
    entities: Annotated[list[Name], Field(max_length=20)] | None = None
    retention: Literal["normal", "important", "permanent"] | None = None
    type: Literal["fact", "event", "decision", "preference", "correction", "error"] | None = None
    supersedes: RowId | None = Field(None, description="The id of a warm row.")


class Add(OfAgent):
    content: Annotated[Text, Field(max_length=100_000)]
    metadata: Metadata | None = None
    outcome_type: Literal["neutral", "error", "success", "decision", "observation"] = "neutral"
    hints: Hints | None = None


class Added(OwnData):
    id: int
    created_at: datetime
    deduplicated: bool
    classification: dict[str, Any]


@operation(Capability.WRITE, TOOLS)
def memforge_add(call: Call, request: Add) -> Added:
    """Store something worth remembering. It can be found at once."""
    scope, tx, author = call.writable_scope(request.scope), call.tx, call.principal.name
    details = request.model_dump(include={"outcome_type", "hints"}, exclude_none=True)
    details["metadata"] = request.metadata or {}
    event, is_repeat = hot.add(tx, scope.id, request.content, details, author)
    if request.hints and request.hints.supersedes:
        hot.supersede(tx, memory_with_id(call, request, request.hints.supersedes), author)
    secrets = request.content.count(MARKER)
    return Added(
        agent_id=request.agent_id,
        id=event.id,
        created_at=tx.now() if is_repeat else event.created_at,
        deduplicated=is_repeat,
        classification={
            "sensitivity": "restricted" if secrets else "public",
            "findings_count": secrets,
            "redacted": secrets > 0,
        },
    )


def memory_with_id(call: Call, request: OfAgent, memory_id: int) -> Memory:
    if found := call.tx.scalar(
        select(Memory).filter_by(id=memory_id, scope_id=request.scope_id(call))
    ):
        return found
    raise NotFound(f"This agent has no warm or cold row {memory_id}.", code="memory_not_found")


class ConsolidateHot(OfAgent):
    mode: Literal["concat", "summarize"] = "concat"


class Consolidated(OwnData):
    run_id: int
    hot_rows_processed: int
    warm_rows_created: int
    consolidation_mode: str
    status: str


@operation(Capability.WRITE, TOOLS)
def memforge_consolidate(call: Call, request: ConsolidateHot) -> Consolidated:
    """Move the hot rows to the warm tier, joined or summarised."""
    scope, tx = call.writable_scope(request.scope), call.tx
    now = tx.now()
    payload = Consolidate(covers_from=scope.created_at, covers_to=now, hot_mode=request.mode)
    job = ledger.submit(
        tx, payload, ledger.JobOptions(submitted_by=call.principal.name), scope_id=scope.id
    )
    opened = phases.open_cycle(tx, scope.id, job.id, request.mode)
    cycle = finished_cycle(call, job) or opened
    return Consolidated(
        agent_id=request.agent_id,
        run_id=cycle.id,
        hot_rows_processed=cycle.counted("hot_rows"),
        warm_rows_created=cycle.counted("warm_rows"),
        consolidation_mode="concat" if cycle.skipped else request.mode,
        status="complete" if cycle.finished_at else "running",
    )


class Cleared(OwnData):
    hot_archived: int = 0
    warm_archived: int = 0


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_clear(call: Call, request: OfAgent) -> Cleared:
    """Move all hot and warm rows to the cold tier, except reviewed ones."""
    scope_id, result = request.scope_id(call), Cleared(agent_id=request.agent_id)
    unreviewed = select(Memory).where(
        Memory.scope_id == scope_id, IS_WARM, Memory.trust != Trust.REVIEWED
    )
    while scope_id:
        call.reopen()
        memories.lock_scope(tx := call.tx, scope_id)
        events = tx.scalars(hot.rows(scope_id, Event).order_by(HotRow.seq).limit(_AT_ONCE)).all()
        rows = tx.scalars(unreviewed.limit(_AT_ONCE)).all()
        for event in events:
            warm.consolidate(tx, scope_id, [event], None, COLD)
        for memory in rows:
            memories.deactivate(
                tx, memory, status=COLD, author=call.principal.name, reason="Cleared."
            )
        result.hot_archived += len(events)
        result.warm_archived += len(rows)
        if max(len(events), len(rows)) < _AT_ONCE:
            break
    return result


class ListCold(OfAgent):
    q: Name | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 50


@operation(Capability.READ, ROUTE_ONLY)
def memforge_cold(call: Call, request: ListCold) -> list[Row]:
    """Cold rows, the last to go first. `q` is a substring."""
    found = select(Memory).filter_by(scope_id=request.scope_id(call), status=COLD)
    found = (
        found.where(Memory.content.icontains(request.q, autoescape=True)) if request.q else found
    )
    newest = found.order_by(Memory.updated_at.desc(), Memory.id.desc()).limit(request.limit)
    return [Row(**row_fields(each)) for each in call.tx.scalars(newest)]


class Restore(OfAgent):
    id: RowId


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_restore(call: Call, request: Restore) -> Row:
    """Bring a cold row back to the warm tier, where sleep then leaves it."""
    memory = call.memory(request.scope, memory_with_id(call, request, request.id).key)
    call.tx.refresh(memory)
    if memory.status == COLD:
        undo.revert(call.tx, memory, memory.version, call.principal, ACTIVE)
    return Row(**row_fields(memory))
