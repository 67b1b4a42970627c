"""MemForge's operations that start a cycle: sleep, reflect and meta-reflect."""

from collections import Counter
from datetime import timedelta
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.errors import Unavailable
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.payloads import Sleep
from teamlore.memories.models import Memory
from teamlore.sleep import learnings, scheduling
from teamlore.sleep.models import ChangeKind, Tally
from teamlore.sleep.reflection import MIN_REFLECTIONS_FOR_META
from teamlore.sleep.steps import DEFAULT_OPTIONS
from teamlore_gateway.arguments import Share
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, AgentRequest, AgentResult
from teamlore_gateway.operations.sleep import (
    MAX_TOKEN_BUDGET,
    CycleView,
    run_cycle,
    wait_for_cycle,
)
from teamlore_gateway.registry import operation


class SleepNow(AgentRequest):
    token_budget: Annotated[int, Field(ge=0)] = DEFAULT_OPTIONS.token_budget
    eviction_threshold: Share = DEFAULT_OPTIONS.eviction_threshold
    revision_threshold: Share = DEFAULT_OPTIONS.revision_threshold
    include_reflection: bool = DEFAULT_OPTIONS.include_reflection


class Slept(AgentResult):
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
async def memforge_sleep(call: Call, request: SleepNow) -> Slept:
    """Run a sleep cycle now: score, evict, revise, maintain the graph and reflect."""
    options = Sleep(
        token_budget=min(request.token_budget, MAX_TOKEN_BUDGET),
        eviction_threshold=request.eviction_threshold,
        revision_threshold=request.revision_threshold,
        include_reflection=request.include_reflection,
    )
    cycle = await run_cycle(call, request.scope, options)

    # A Counter gives 0 for a missing count, as in a cycle that has not started.
    counts = Counter(cycle.counts)
    revised_by_model = counts[ChangeKind.REVISED]
    revised_by_rule = counts[ChangeKind.MERGED] + counts[ChangeKind.SUPERSEDED]
    return Slept(
        agent_id=request.agent_id,
        phase1_scores_updated=counts[Tally.SCORED],
        phase2_evicted=counts[ChangeKind.EVICTED],
        phase2_flagged_for_revision=counts[Tally.FLAGGED],
        phase3_revised=revised_by_model + revised_by_rule,
        phase3_skipped=max(counts[Tally.FLAGGED] - revised_by_model, 0),
        phase4_edges_invalidated=counts[Tally.EDGES_ENDED],
        phase4_entities_merged=counts[ChangeKind.MERGED_ENTITY],
        phase5_reflection=counts[ChangeKind.REFLECTED] > 0,
        tokens_used=cycle.tokens_used,
        duration_ms=_elapsed_milliseconds(call, cycle),
        status=cycle.status,
        skipped=cycle.skipped,
    )


def _elapsed_milliseconds(call: Call, cycle: CycleView) -> int:
    if cycle.started_at is None:
        return 0
    until = cycle.finished_at or call.tx.now()
    return (until - cycle.started_at) // timedelta(milliseconds=1)


class Reflect(AgentRequest):
    trigger: Literal["manual", "threshold", "scheduled"] = "manual"
    limit: Annotated[int, Field(ge=1, le=100)] = DEFAULT_OPTIONS.reflection_limit


class Reflected(AgentResult):
    id: int
    insights_count: int
    contradictions_count: int
    reflection_level: int


class ReflectedOnMemories(Reflected):
    source_memories_reviewed: int
    trigger_type: str


@operation(Capability.WRITE, TOOLS)
async def memforge_reflect(call: Call, request: Reflect) -> ReflectedOnMemories:
    """Draw insights, contradictions and procedures from the newest warm memories."""
    options = Sleep(plan="reflect", reflection_limit=request.limit, trigger=request.trigger)
    reflection, source_count = await _reflect(call, request, options)
    return ReflectedOnMemories(
        agent_id=request.agent_id,
        id=reflection.id,
        insights_count=len(reflection.details.insights),
        contradictions_count=len(reflection.details.contradictions),
        reflection_level=learnings.level_of(reflection),
        source_memories_reviewed=source_count,
        trigger_type=request.trigger,
    )


class MetaReflect(AgentRequest):
    limit: Annotated[int, Field(ge=MIN_REFLECTIONS_FOR_META, le=50)] = 10


class ReflectedOnReflections(Reflected):
    source_reflections_reviewed: int


@operation(Capability.WRITE, TOOLS)
async def memforge_meta_reflect(call: Call, request: MetaReflect) -> ReflectedOnReflections:
    """Draw lasting principles from at least three earlier reflections."""
    options = Sleep(plan="meta_reflect", reflection_limit=request.limit, trigger="manual")
    reflection, source_count = await _reflect(call, request, options)
    return ReflectedOnReflections(
        agent_id=request.agent_id,
        id=reflection.id,
        insights_count=len(reflection.details.insights),
        contradictions_count=len(reflection.details.contradictions),
        reflection_level=learnings.level_of(reflection),
        source_reflections_reviewed=source_count,
    )


class _NewReflection(NamedTuple):
    reflection: Memory
    source_count: int


async def _reflect(call: Call, request: AgentRequest, options: Sleep) -> _NewReflection:
    """Queue a cycle that only reflects, and wait for its reflection."""
    job_options = JobOptions(submitted_by=call.principal.name)
    scope_id = request.scope_id(call)
    job = scheduling.submit_reflection(call.tx, scope_id, options, job_options)
    cycle = await wait_for_cycle(call, job.id)
    if cycle is not None:
        reflection = learnings.reflection_made_by(call.tx, cycle)
        if reflection is not None:
            return _NewReflection(reflection, cycle.notes["reviewed"])
    raise Unavailable(f"Job {job.id} has not reflected yet. Look at the reflections later.")
