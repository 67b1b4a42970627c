"""How an agent's memory stands."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.db.database import Tx
from teamlore.graph import queries
from teamlore.jobs.kinds import Sleep
from teamlore.memories.models import ACTIVE, COLD, Memory, MemoryRole
from teamlore.search.models import IndexTotals
from teamlore.sleep.comparing import open_contradictions
from teamlore.sleep.models import Change, ChangeKind, Cycle
from teamlore.sleep.reflection import reflections
from teamlore.sleep.scoring import IS_WARM
from teamlore.tiers import hot
from teamlore.tiers.models import Retrieval
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, Data, OfAgent, OwnData
from teamlore_gateway.dialects.memforge.caching import cached
from teamlore_gateway.dialects.memforge.learning import Advice, procedures
from teamlore_gateway.registry import operation

_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_LISTED = 10


class Stats(OwnData):
    hot_count: int
    warm_count: int
    cold_count: int
    entity_count: int
    relationship_count: int
    reflection_count: int
    last_consolidation: datetime | None
    last_seen: datetime | None


@operation(Capability.READ, TOOLS)
def memforge_stats(call: Call, request: OfAgent) -> Stats:
    """How many rows each tier holds, and how large the graph is."""
    counted = cached(call, request, "stats", lambda: _stats(call, request).model_dump(mode="json"))
    return Stats.model_validate(counted)


def _stats(call: Call, request: OfAgent) -> Stats:
    tx, scope_id = call.tx, request.scope_id(call)
    tiers = (
        IS_WARM,
        Memory.status == COLD,
        (Memory.role == MemoryRole.REFLECTION) & (Memory.status == ACTIVE),
    )
    counts = select(*(func.count().filter(tier) for tier in tiers)).where(
        Memory.scope_id == scope_id
    )
    warm, cold, reflected = list(tx.execute(counts).one())
    entities, edges = queries.counts(tx, scope_id)
    consolidations = select(func.max(Cycle.finished_at)).where(Cycle.scope_id == scope_id)
    return Stats(
        agent_id=request.agent_id,
        hot_count=tx.scalar(hot.rows(scope_id, func.count())) or 0,
        warm_count=warm,
        cold_count=cold,
        entity_count=entities,
        relationship_count=edges,
        reflection_count=reflected,
        last_consolidation=tx.scalar(consolidations.where(Cycle.plan.in_(("concat", "summarize")))),
        last_seen=_last_seen(tx, scope_id),
    )


def _last_seen(tx: Tx, scope_id: int) -> datetime | None:
    return tx.scalar(select(IndexTotals.changed_at).filter_by(scope_id=scope_id))


class Averages(Data):
    total_memories: int
    avg_importance: float
    avg_confidence: float


class Health(Averages, OwnData):
    memories_below_eviction: int
    memories_below_revision: int
    revision_velocity_24h: int
    knowledge_stability_pct: float
    retrieval_count_24h: int
    contradiction_rate: float


@operation(Capability.READ, TOOLS)
def memforge_health(call: Call, request: OfAgent) -> Health:
    """Measures of the memory's quality: weight, confidence, revisions and contradictions."""
    tx, scope_id, usual = call.tx, request.scope_id(call), Sleep()
    now = tx.now()
    revisions = select(Change.subject_id).where(
        Change.scope_id == scope_id,
        Change.did.in_((ChangeKind.REVISED, ChangeKind.SUPERSEDED, ChangeKind.MERGED)),
    )
    tests = (
        Memory.weight < usual.eviction_threshold,
        Memory.confidence < usual.revision_threshold,
        Memory.id.in_(revisions.where(Change.created_at > now - _WEEK)),
    )
    sums = select(
        func.count(),
        func.avg(Memory.weight),
        func.avg(Memory.confidence),
        *(func.count().filter(t) for t in tests),
    )
    total, weight, confidence, light, doubted, revised = tx.execute(
        sums.where(Memory.scope_id == scope_id, IS_WARM)
    ).one()
    retrieved = select(func.count()).where(
        Retrieval.scope_id == scope_id, Retrieval.created_at > now - _DAY
    )
    lately = [each for each in reflections(tx, scope_id, 1_000) if each.created_at > now - _WEEK]
    today = revisions.where(Change.created_at > now - _DAY).with_only_columns(func.count())
    return Health(
        agent_id=request.agent_id,
        total_memories=total,
        avg_importance=round(weight or 0, 4),
        avg_confidence=round(confidence or 0, 4),
        memories_below_eviction=light,
        memories_below_revision=doubted,
        revision_velocity_24h=tx.scalar(today) or 0,
        knowledge_stability_pct=round(100 * (1 - revised / (total or 1)), 1),
        retrieval_count_24h=tx.scalar(retrieved) or 0,
        contradiction_rate=sum(len(each.details.contradictions) for each in lately)
        / (len(lately) or 1),
    )


class Resume(OfAgent):
    limit: Annotated[int, Field(ge=1, le=20)] = 5


class Resumed(OwnData):
    time_since_last_activity_ms: int | None
    top_memories: list[dict[str, Any]]
    active_procedures: list[Advice]
    open_contradictions: list[str]
    memory_health: Averages


@operation(Capability.READ, TOOLS)
def memforge_resume(call: Call, request: Resume) -> Resumed:
    """Call when you start: the weightiest memories, the procedures, and open contradictions."""
    tx, scope_id = call.tx, request.scope_id(call)
    warm = select(Memory).where(Memory.scope_id == scope_id, IS_WARM)
    top = tx.scalars(
        warm.order_by(Memory.weight.desc(), Memory.id.desc()).limit(request.limit)
    ).all()
    noticed = [
        text for each in reflections(tx, scope_id, 1) for text in each.details.contradictions
    ]
    seen = _last_seen(tx, scope_id)
    return Resumed(
        agent_id=request.agent_id,
        time_since_last_activity_ms=max((tx.now() - seen) // timedelta(milliseconds=1), 0)
        if seen
        else None,
        top_memories=[
            {
                "id": each.id,
                "content": each.content,
                "importance": each.weight,
                "consolidated_at": each.created_at,
            }
            for each in top
        ],
        active_procedures=[Advice.of(each) for each in procedures(call, request, None, _LISTED)],
        open_contradictions=list(dict.fromkeys([*open_contradictions(tx, scope_id), *noticed]))[
            :_LISTED
        ],
        memory_health=Averages.model_validate(memforge_health(call, request).model_dump()),
    )
