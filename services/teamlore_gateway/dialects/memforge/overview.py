"""MemForge's summaries of an agent's memory: its size, its health, and where to resume."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.search.index_state import last_changed_at
from teamlore.sleep import contradictions, learnings, statistics
from teamlore.tiers import warm
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, AgentRequest, AgentResult, Result
from teamlore_gateway.dialects.memforge.caching import get_or_compute
from teamlore_gateway.dialects.memforge.reflections import Advice, advice_of
from teamlore_gateway.registry import operation

_MAX_PROCEDURES = 10
_MAX_CONTRADICTIONS = 10


class Stats(AgentResult):
    hot_count: int
    warm_count: int
    cold_count: int
    entity_count: int
    relationship_count: int
    reflection_count: int
    last_consolidation: datetime | None
    last_seen: datetime | None


@operation(Capability.READ, TOOLS)
def memforge_stats(call: Call, request: AgentRequest) -> Stats:
    """How many rows each tier holds, and how large the graph is."""
    scope_id = request.scope_id(call)

    def measure() -> JsonObject:
        return _measure_stats(call.tx, scope_id, request.agent_id).model_dump(mode="json")

    stats = get_or_compute(call, scope_id, request, "stats", measure)
    return Stats.model_validate(stats)


def _measure_stats(tx: Tx, scope_id: int, agent_id: str) -> Stats:
    sizes = statistics.measure_sizes(tx, scope_id, tx.now())
    return Stats(
        agent_id=agent_id,
        hot_count=sizes.hot_rows,
        warm_count=sizes.warm_memories,
        cold_count=sizes.cold_memories,
        entity_count=sizes.entities,
        relationship_count=sizes.edges,
        reflection_count=sizes.reflections,
        last_consolidation=statistics.last_consolidated_at(tx, scope_id),
        last_seen=last_changed_at(tx, scope_id),
    )


class Averages(Result):
    total_memories: int
    # MemForge's "importance" is `Memory.weight`.
    avg_importance: float
    avg_confidence: float


class Health(Averages, AgentResult):
    memories_below_eviction: int
    memories_below_revision: int
    revision_velocity_24h: int
    knowledge_stability_pct: float
    retrieval_count_24h: int
    contradiction_rate: float


@operation(Capability.READ, TOOLS)
def memforge_health(call: Call, request: AgentRequest) -> Health:
    """Measures of the memory's quality: weight, confidence, revisions and contradictions."""
    tx = call.tx
    scope_id = request.scope_id(call)
    now = tx.now()
    health = statistics.measure_warm_health(tx, scope_id, now)
    return Health(
        agent_id=request.agent_id,
        total_memories=health.total,
        avg_importance=health.mean_weight,
        avg_confidence=health.mean_confidence,
        memories_below_eviction=health.below_eviction,
        memories_below_revision=health.below_revision,
        revision_velocity_24h=statistics.count_revisions_in_last_day(tx, scope_id, now),
        knowledge_stability_pct=health.stable_percent,
        retrieval_count_24h=statistics.count_retrievals_in_last_day(tx, scope_id, now),
        contradiction_rate=statistics.contradictions_per_reflection(tx, scope_id, now),
    )


class Resume(AgentRequest):
    limit: Annotated[int, Field(ge=1, le=20)] = 5


class TopMemory(Result):
    id: int
    content: str
    importance: float
    consolidated_at: datetime


class Resumed(AgentResult):
    time_since_last_activity_ms: int | None
    top_memories: list[TopMemory]
    active_procedures: list[Advice]
    open_contradictions: list[str]
    memory_health: Averages


@operation(Capability.READ, TOOLS)
def memforge_resume(call: Call, request: Resume) -> Resumed:
    """Call when you start: the weightiest memories, the procedures, and open contradictions."""
    tx = call.tx
    scope_id = request.scope_id(call)
    now = tx.now()
    top_memories = [
        TopMemory(
            id=memory.id,
            content=memory.content,
            importance=memory.weight,
            consolidated_at=memory.created_at,
        )
        for memory in warm.highest_weighted(tx, scope_id, now, request.limit)
    ]
    procedures = learnings.procedures(tx, scope_id, now, limit=_MAX_PROCEDURES)
    health = statistics.measure_warm_health(tx, scope_id, now)
    return Resumed(
        agent_id=request.agent_id,
        time_since_last_activity_ms=_milliseconds_idle(tx, scope_id, now),
        top_memories=top_memories,
        active_procedures=[advice_of(procedure) for procedure in procedures],
        open_contradictions=contradictions.still_open(tx, scope_id, now)[:_MAX_CONTRADICTIONS],
        memory_health=Averages(
            total_memories=health.total,
            avg_importance=health.mean_weight,
            avg_confidence=health.mean_confidence,
        ),
    )


def _milliseconds_idle(tx: Tx, scope_id: int, now: datetime) -> int | None:
    changed_at = last_changed_at(tx, scope_id)
    if changed_at is None:
        return None
    milliseconds = (now - changed_at) // timedelta(milliseconds=1)
    return max(milliseconds, 0)
