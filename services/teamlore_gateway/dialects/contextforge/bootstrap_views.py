"""The results of `bootstrap_context` and `sync_resume_context`, in ContextForge's structure."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.memories.models import Trust
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge.connection import (
    ConnectionInfo,
    StorageMode,
    storage_mode,
)
from teamlore_gateway.dialects.contextforge.working_context import WorkingContext
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.operations.search import SearchHit, WorkspaceResults
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, InScope, MemoryView

HitGroup = Literal["primary", "shared"]
HitTrust = Literal["reviewed_durable", "asserted", "credible_recent_handoff", "review_material"]
VectorState = Literal["ready", "degraded", "disabled"]

_MAX_HIT_CHARS = 280


# The latest consolidation of one session (a "thread"), and of the whole repo.
class Consolidations(Shape):
    thread: CheckpointView | None = None
    repo: CheckpointView | None = None


class Handoffs(Shape):
    latest_handoff: HandoffView | None = None
    latest_by_agent: dict[str, HandoffView] = Field(default_factory=dict)
    latest_checkpoints: list[CheckpointView] = Field(default_factory=list)
    latest_consolidation: Consolidations = Field(default_factory=Consolidations)


class Lifecycle(Shape):
    pending_review_count: int
    candidates_last_7d: int = Field(alias="candidatesLast7d")
    promoted_last_7d: int = Field(alias="promotedLast7d")
    latest_candidate_at: datetime | None
    latest_promoted_at: datetime | None


class BootstrapHit(Shape):
    group: HitGroup
    type: str
    key: str
    content: str
    trust: HitTrust
    verification_required: bool
    cites: JsonObject | None

    @classmethod
    def of(cls, hit: SearchHit, group: HitGroup) -> Self:
        trust: HitTrust
        if hit.memory:
            trust = "reviewed_durable" if hit.memory.trust == Trust.REVIEWED else "asserted"
            key = hit.memory.key
            content = hit.memory.content
        elif hit.checkpoint:
            trust = "credible_recent_handoff"
            key = hit.checkpoint.id
            content = hit.snippet
        else:
            assert hit.candidate, "Bootstrap searches no turns."
            trust = "review_material"
            proposed = hit.candidate.candidate
            key = proposed.key
            content = proposed.content
        return cls(
            group=group,
            type=hit.type,
            key=key,
            content=one_line(content, _MAX_HIT_CHARS),
            trust=trust,
            verification_required=trust != "reviewed_durable",
            cites=hit.memory.cites if hit.memory else None,
        )


class Storage(Shape):
    mode: StorageMode
    authority: Literal["local", "canonical"]
    vector_state: VectorState
    connection: ConnectionInfo

    @classmethod
    def of(cls, call: Call) -> Self:
        return cls(
            mode=storage_mode(call),
            authority="local" if call.backend.is_personal else "canonical",
            vector_state=_vector_state(call),
            connection=ConnectionInfo.of(call),
        )


def _vector_state(call: Call) -> VectorState:
    semantic = call.backend.searcher.semantic
    if semantic is None:
        return "disabled"
    return "degraded" if semantic.problem else "ready"


class Consult(Shape):
    reason: str
    advice: str | None


class Cluster(Shape):
    cluster_id: str
    matching_keys: list[str]


class MemoryMap(Shape):
    clusters: list[Cluster]


class SessionState(Shape):
    """Where the session that the caller named stands. It is empty if none was named or found."""

    working_summary: HandoffView | None = None
    structured_working_context: WorkingContext | None = None
    raw_tail: list[EventView] = Field(default_factory=list)


class Context(SessionState):
    scope: InScope
    storage: Storage
    consult: Consult
    handoff: Handoffs
    memory_lifecycle: Lifecycle
    memory_map: MemoryMap
    summary: str
    results: list[BootstrapHit]
    next_actions: list[str]
    workspace: WorkspaceResults | None = Field(None, exclude_if=lambda value: value is None)


# The matching proposals that wait for review.
class Waiting(Shape):
    count: int
    items: list[CandidateView]


class ResumeHandoff(SessionState):
    latest_handoff: HandoffView | None
    durable_memories: list[MemoryView]
    recent_checkpoints: list[CheckpointView]
    memory_candidates: Waiting


class Resumed(Shape):
    storage: Storage
    handoff: ResumeHandoff
    suggested_live_checks: list[str]
