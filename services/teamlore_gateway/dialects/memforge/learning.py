"""Sleep, reflections and procedures."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest, Unavailable
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Sleep
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole
from teamlore.sleep.models import ChangeKind
from teamlore.sleep.reflection import LEAST_REFLECTIONS, reflections
from teamlore.sleep.scoring import IS_WARM
from teamlore.tiers import feedback
from teamlore_gateway.arguments import Name, Share
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, Data, OfAgent, OwnData
from teamlore_gateway.operations import sleep
from teamlore_gateway.registry import operation


class SleepNow(OfAgent):
    token_budget: Annotated[int, Field(ge=0)] = 100_000
    eviction_threshold: Share = 0.1
    revision_threshold: Share = 0.4
    include_reflection: bool = True


class Slept(OwnData):
    phase1_scores_updated: int
    phase2_evicted: int
    phase2_flagged_for_revision: int
    phase3_revised: int
    phase3_skipped: int
    phase4_edges_invalidated: int
    phase4_entities_merged: int
    phase5_reflection: bool
    tokens_used: int
    duration_ms: int
    status: str
    skipped: list[str]


@operation(Capability.WRITE, TOOLS)
def memforge_sleep(call: Call, request: SleepNow) -> Slept:
    """Run a sleep cycle now: score, evict, revise, maintain the graph and reflect."""
    given = request.model_dump(exclude={"agent_id"}) | vars(request.scope)
    given["token_budget"] = min(request.token_budget, sleep.MOST_TOKENS)
    cycle = sleep.sleep(call, sleep.RunSleep.model_validate(given, by_name=True))
    counts = Counter(cycle.counts)
    taken = (
        (cycle.finished_at or call.tx.now()) - cycle.started_at if cycle.started_at else timedelta()
    )
    return Slept(
        agent_id=request.agent_id,
        phase1_scores_updated=counts["scored"],
        phase2_evicted=counts[ChangeKind.EVICTED],
        phase2_flagged_for_revision=counts["flagged"],
        phase3_revised=counts[ChangeKind.REVISED]
        + counts[ChangeKind.MERGED]
        + counts[ChangeKind.SUPERSEDED],
        phase3_skipped=max(counts["flagged"] - counts[ChangeKind.REVISED], 0),
        phase4_edges_invalidated=counts["edges_ended"],
        phase4_entities_merged=counts[ChangeKind.MERGED_ENTITY],
        phase5_reflection=counts[ChangeKind.REFLECTED] > 0,
        duration_ms=taken // timedelta(milliseconds=1),
        **cycle.model_dump(include={"tokens_used", "status", "skipped"}, by_alias=False),
    )


class Reflect(OfAgent):
    trigger: Literal["manual", "threshold", "scheduled"] = "manual"
    limit: Annotated[int, Field(ge=1, le=100)] = 20


class Reflected(OwnData):
    id: int
    insights_count: int
    contradictions_count: int
    reflection_level: int


class OnMemories(Reflected):
    source_memories_reviewed: int
    trigger_type: str


@operation(Capability.WRITE, TOOLS)
def memforge_reflect(call: Call, request: Reflect) -> OnMemories:
    """Draw insights, contradictions and procedures from the newest warm memories."""
    if not call.tx.scalar(
        select(Memory.id).where(Memory.scope_id == request.scope_id(call), IS_WARM).limit(1)
    ):
        raise InvalidRequest("There is no warm memory to reflect on. Consolidate first.")
    fields, count = _reflect(
        call,
        request,
        Sleep(plan="reflect", reflection_limit=request.limit, trigger=request.trigger),
    )
    return OnMemories(**fields, source_memories_reviewed=count, trigger_type=request.trigger)


class MetaReflect(OfAgent):
    limit: Annotated[int, Field(ge=3, le=50)] = 10


class OnReflections(Reflected):
    source_reflections_reviewed: int


@operation(Capability.WRITE, TOOLS)
def memforge_meta_reflect(call: Call, request: MetaReflect) -> OnReflections:
    """Draw lasting principles from at least three earlier reflections."""
    if len(reflections(call.tx, request.scope_id(call), LEAST_REFLECTIONS, 1)) < LEAST_REFLECTIONS:
        raise InvalidRequest(f"It takes at least {LEAST_REFLECTIONS} reflections.")
    fields, count = _reflect(
        call, request, Sleep(plan="meta_reflect", reflection_limit=request.limit, trigger="manual")
    )
    return OnReflections(**fields, source_reflections_reviewed=count)


def _reflect(call: Call, request: OfAgent, options: Sleep) -> tuple[dict[str, Any], int]:
    job_options = ledger.JobOptions(submitted_by=call.principal.name)
    job = ledger.submit(call.tx, options, job_options, scope_id=request.scope_id(call))
    cycle = sleep.finished_cycle(call, job)
    if not (cycle and (made := call.tx.get(Memory, cycle.counted("reflection_id")))):
        raise Unavailable(f"Job {job.id} has not reflected yet. Look at the reflections later.")
    fields = {
        "agent_id": request.agent_id,
        "id": made.id,
        "insights_count": len(made.details.insights),
        "contradictions_count": len(made.details.contradictions),
        "reflection_level": made.importance,
    }
    return fields, cycle.counted("reviewed")


class ListReflections(OfAgent):
    limit: Annotated[int, Field(ge=1, le=100)] = 10


class Made(OwnData):
    id: int
    metadata: dict[str, Any] = Field(default_factory=dict)
    created_at: datetime


class Reflection(Made):
    content: str
    key_insights: list[str]
    contradictions: list[str]
    source_warm_ids: list[int]
    trigger_type: str
    reflection_level: int
    source_reflection_ids: list[int]


@operation(Capability.READ, TOOLS)
def memforge_reflections(call: Call, request: ListReflections) -> list[Reflection]:
    """Earlier reflections, newest first."""
    return [
        Reflection(
            agent_id=request.agent_id,
            id=each.id,
            created_at=each.created_at,
            content=each.content,
            key_insights=each.details.insights,
            contradictions=each.details.contradictions,
            source_warm_ids=_source_ids(call.tx, each, MemoryRole.FACT),
            trigger_type=(each.details.trigger or "manual"),
            reflection_level=each.importance,
            source_reflection_ids=_source_ids(call.tx, each, MemoryRole.REFLECTION),
        )
        for each in reflections(call.tx, request.scope_id(call), request.limit)
    ]


def _source_ids(tx: Tx, derived: Memory, role: MemoryRole) -> list[int]:
    sources = select(Memory.id).filter_by(role=role).join(Lineage, Lineage.source == Memory.uuid)
    return list(tx.scalars(sources.where(Lineage.derived == derived.uuid).order_by(Memory.id)))


class Advice(Data):
    condition: str
    action: str
    confidence: float

    @classmethod
    def of(cls, procedure: Memory, **more: Any) -> Self:
        parts = {
            "condition": (procedure.details.condition or ""),
            "action": (procedure.details.action or procedure.content),
        }
        return cls(**parts, confidence=procedure.confidence, **more)


class Procedure(Advice, Made):
    source_reflection_id: int | None
    access_count: int
    last_accessed: datetime | None
    active: bool = True


class ListProcedures(OfAgent):
    q: Name | None = None
    limit: Annotated[int, Field(ge=1, le=100)] = 20


@operation(Capability.READ, TOOLS)
def memforge_procedures(call: Call, request: ListProcedures) -> list[Procedure]:
    """Learnt rules of the form "in this case, do that", the surest first."""
    found = procedures(call, request, request.q, request.limit)
    accesses = feedback.accesses(call.tx, [each.id for each in found])
    return [
        Procedure.of(
            each,
            agent_id=request.agent_id,
            id=each.id,
            created_at=each.created_at,
            source_reflection_id=next(
                iter(_source_ids(call.tx, each, MemoryRole.REFLECTION)), None
            ),
            access_count=accesses[each.id][0] if each.id in accesses else 0,
            last_accessed=accesses[each.id][1] if each.id in accesses else None,
        )
        for each in found
    ]


def procedures(call: Call, request: OfAgent, words: str | None, limit: int) -> Sequence[Memory]:
    found = select(Memory).filter_by(
        scope_id=request.scope_id(call), status=ACTIVE, role=MemoryRole.PROCEDURE
    )
    found = found.where(Memory.content.icontains(words, autoescape=True)) if words else found
    return call.tx.scalars(found.order_by(Memory.confidence.desc(), Memory.id).limit(limit)).all()
