"""MemForge's operations that list reflections and procedures."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.memories.models import Memory, MemoryRole
from teamlore.sleep import learnings
from teamlore.tiers import feedback
from teamlore_gateway.arguments import Name
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, AgentRequest, AgentResult, Result
from teamlore_gateway.registry import operation


class ListReflections(AgentRequest):
    limit: Annotated[int, Field(ge=1, le=100)] = 10


class LearntRow(AgentResult):
    id: int
    # Always empty. MemForge's typed clients expect it.
    metadata: JsonObject = Field(default_factory=dict)
    created_at: datetime


class Reflection(LearntRow):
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
    tx = call.tx
    reflections = learnings.reflections(tx, request.scope_id(call), tx.now(), limit=request.limit)
    return [
        Reflection(
            agent_id=request.agent_id,
            id=reflection.id,
            created_at=reflection.created_at,
            content=reflection.content,
            key_insights=reflection.details.insights,
            contradictions=reflection.details.contradictions,
            source_warm_ids=learnings.source_ids(tx, reflection, MemoryRole.FACT),
            trigger_type=reflection.details.trigger or "manual",
            reflection_level=learnings.level_of(reflection),
            source_reflection_ids=learnings.source_ids(tx, reflection, MemoryRole.REFLECTION),
        )
        for reflection in reflections
    ]


class Advice(Result):
    condition: str
    action: str
    confidence: float


def advice_of(procedure: Memory) -> Advice:
    """Show a procedure as condition and action. An edited one may have only its `content`."""
    return Advice(
        condition=procedure.details.condition or "",
        action=procedure.details.action or procedure.content,
        confidence=procedure.confidence,
    )


class Procedure(Advice, LearntRow):
    source_reflection_id: int | None
    access_count: int
    last_accessed: datetime | None
    active: bool = True


class ListProcedures(AgentRequest):
    q: Name | None = None
    limit: Annotated[int, Field(ge=1, le=100)] = 20


@operation(Capability.READ, TOOLS)
def memforge_procedures(call: Call, request: ListProcedures) -> list[Procedure]:
    """Learnt rules of the form "in this case, do that", the surest first."""
    tx = call.tx
    procedures = learnings.procedures(
        tx, request.scope_id(call), tx.now(), containing=request.q, limit=request.limit
    )
    accesses_by_id = feedback.count_accesses(tx, [procedure.id for procedure in procedures])
    return [
        _procedure_result(tx, request.agent_id, procedure, accesses_by_id[procedure.id])
        for procedure in procedures
    ]


def _procedure_result(
    tx: Tx, agent_id: str, procedure: Memory, accesses: feedback.Accesses
) -> Procedure:
    advice = advice_of(procedure)
    reflection_ids = learnings.source_ids(tx, procedure, MemoryRole.REFLECTION)
    return Procedure(
        agent_id=agent_id,
        id=procedure.id,
        created_at=procedure.created_at,
        condition=advice.condition,
        action=advice.action,
        confidence=advice.confidence,
        source_reflection_id=reflection_ids[0] if reflection_ids else None,
        access_count=accesses.times,
        last_accessed=accesses.last_at,
    )
