"""MemForge's operations that add to the hot tier, and move rows between the tiers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from teamlore.access.principal import Capability
from teamlore.common.redaction import MARKER
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import store as memories
from teamlore.scopes import namespaces
from teamlore.sleep import scheduling, undo
from teamlore.sleep.models import Tally
from teamlore.tiers import cold, hot, warm
from teamlore_gateway.arguments import Metadata, Name, Share, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    TOOLS,
    AgentRequest,
    AgentResult,
    MemForgeRequest,
    Result,
    Row,
    RowId,
    row_of_memory,
    scopes_of_agent,
)
from teamlore_gateway.operations.sleep import wait_for_cycle
from teamlore_gateway.registry import operation


class Hints(MemForgeRequest):
    importance: Share | None = None
    topic: Annotated[str, Field(max_length=200)] | None = None
    entities: Annotated[list[Name], Field(max_length=20)] | None = None
    retention: Literal["normal", "important", "permanent"] | None = None
    type: Literal["fact", "event", "decision", "preference", "correction", "error"] | None = None
    supersedes: RowId | None = Field(None, description="The id of a warm row.")


class Add(AgentRequest):
    content: Annotated[Text, Field(max_length=100_000)]
    metadata: Metadata | None = None
    outcome_type: Literal["neutral", "error", "success", "decision", "observation"] = "neutral"
    hints: Hints | None = None


class Classification(Result):
    sensitivity: Literal["restricted", "public"]
    findings_count: int
    redacted: bool


class Added(AgentResult):
    id: int
    created_at: datetime
    deduplicated: bool
    classification: Classification


@operation(Capability.WRITE, TOOLS)
def memforge_add(call: Call, request: Add) -> Added:
    """Store something worth remembering. It can be found at once."""
    scope = call.writable_scope(request.scope)
    author = call.principal.name
    event, is_repeat = hot.add(
        call.tx,
        scope.id,
        request.content,
        outcome_type=request.outcome_type,
        hints=request.hints.model_dump(exclude_none=True) if request.hints else None,
        metadata=request.metadata or {},
        author=author,
    )
    if request.hints and request.hints.supersedes:
        superseded = warm.get_by_id(call.tx, scope.id, request.hints.supersedes)
        warm.mark_superseded(call.tx, superseded, author)
    return Added(
        agent_id=request.agent_id,
        id=event.id,
        created_at=call.tx.now() if is_repeat else event.created_at,
        deduplicated=is_repeat,
        classification=_classify(request.content),
    )


def _classify(content: str) -> Classification:
    """Report the secrets in a text. Each was replaced by a marker before the operation ran."""
    secret_count = content.count(MARKER)
    return Classification(
        sensitivity="restricted" if secret_count else "public",
        findings_count=secret_count,
        redacted=secret_count > 0,
    )


class ConsolidateHot(AgentRequest):
    mode: Literal["concat", "summarize"] = "concat"


class Consolidated(AgentResult):
    run_id: int
    hot_rows_processed: int
    warm_rows_created: int
    consolidation_mode: str
    status: str


@operation(Capability.WRITE, TOOLS)
async def memforge_consolidate(call: Call, request: ConsolidateHot) -> Consolidated:
    """Move the hot rows to the warm tier, joined or summarised."""
    scope = call.writable_scope(request.scope)
    job_options = JobOptions(submitted_by=call.principal.name)
    queued_cycle = scheduling.submit_consolidation(call.tx, scope, request.mode, job_options)
    cycle = await wait_for_cycle(call, queued_cycle.job_id) or queued_cycle
    return Consolidated(
        agent_id=request.agent_id,
        run_id=cycle.id,
        hot_rows_processed=cycle.count_of(Tally.HOT_ROWS),
        warm_rows_created=cycle.count_of(Tally.WARM_ROWS),
        # If the cycle had to skip summarising, it concatenated the rows instead.
        consolidation_mode="concat" if cycle.skipped else request.mode,
        status="complete" if cycle.finished_at else "running",
    )


class Cleared(AgentResult):
    hot_archived: int = 0
    warm_archived: int = 0


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_clear(call: Call, request: AgentRequest) -> Cleared:
    """Move all hot and warm rows to the cold tier, except reviewed ones. With no namespace, it
    clears all of them."""
    scope_ids = [scope.id for scope in request.named_or_all_scopes(call)]
    # End the call's transaction, since `archive_all` opens its own.
    call.commit()
    cleared = Cleared(agent_id=request.agent_id)
    for scope_id in scope_ids:
        archived = cold.archive_all(call.backend.database, scope_id, call.principal.name)
        cleared.hot_archived += archived.hot
        cleared.warm_archived += archived.warm
    return cleared


class ListCold(AgentRequest):
    q: Name | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 50


@operation(Capability.READ, ROUTE_ONLY)
def memforge_cold(call: Call, request: ListCold) -> list[Row]:
    """Cold rows, the last to go first. `q` is a substring."""
    scope_id = request.scope_id(call)
    cold_memories = cold.latest(call.tx, scope_id, containing=request.q, limit=request.limit)
    return [row_of_memory(memory) for memory in cold_memories]


class Restore(AgentRequest):
    id: RowId = Field(validation_alias=AliasChoices("id", "cold_id"))


class Restored(Row):
    warm_tier_id: int
    namespace: str


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_restore(call: Call, request: Restore) -> Restored:
    """Bring a cold row back to the warm tier, where sleep then leaves it."""
    # An id is enough to find a row, which goes back to the namespace that it came from.
    key_by_scope_id = {scope.id: scope.key for scope in scopes_of_agent(call, request.agent_id)}
    scope_id = warm.scope_holding(call.tx, key_by_scope_id, request.id)
    memories.lock_scope(call.tx, scope_id)
    memory = warm.get_by_id(call.tx, scope_id, request.id)
    undo.restore_if_cold(call.tx, memory, call.principal)
    _, namespace = namespaces.split(key_by_scope_id[scope_id])
    row = row_of_memory(memory)
    return Restored(**row.model_dump(), warm_tier_id=memory.id, namespace=namespace)
