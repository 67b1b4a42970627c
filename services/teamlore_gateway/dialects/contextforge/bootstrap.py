"""What an agent reads when it starts, as ContextForge's structure."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field
from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.checkpoints import consolidation, latest, store
from teamlore.checkpoints.models import DISTILL, Checkpoint
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.common.text import counted, one_line
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.review.risks import reads_as_an_order
from teamlore.scopes.models import Scope
from teamlore.search.models import Source
from teamlore_gateway.arguments import RARE, ConsultReason, Name, Query, Scoped, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge.working_context import WorkingContext
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.operations.search import (
    SearchHit,
    WorkspaceResults,
    across_workspace,
    load_hits,
)
from teamlore_gateway.operations.status import ConnectionInfo
from teamlore_gateway.operations.workspaces import Federated
from teamlore_gateway.registry import AGENT, operation
from teamlore_gateway.views import (
    CandidateView,
    CheckpointView,
    EventView,
    InScope,
    MemoryView,
)

_SHARED_HITS = 3
_CANDIDATES_SHOWN = 3
_ALREADY_IN_CONTEXT = {
    "active_session": "The session is under way: its own context is newer than any handoff.",
    "targeted_search": "Use search for a look-up.",
    "live_state_check": "Ask git, CI or the service itself: a handoff holds only what was seen.",
}


class Resume(Scoped):
    query: Query
    session_id: Name | None = None
    consult_reason: Annotated[ConsultReason, RARE] = "resume"
    branch: Annotated[Name | None, RARE] = None
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 8
    raw_tail_limit: Annotated[int, Field(ge=0, le=100)] = 0
    include_shared: bool = False


class Bootstrap(Federated, Resume):
    consult_reason: ConsultReason = "unknown"
    latest_checkpoint_limit: Annotated[int, Field(ge=0, le=3), RARE] = 1
    related_scope_keys: Annotated[list[Name], Field(max_length=20)] | None = None
    memory_map_limit: Annotated[int, Field(ge=0, le=20), RARE] = 5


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
    group: Literal["primary", "shared"]
    type: str
    key: str
    content: str
    trust: Literal["reviewed_durable", "asserted", "credible_recent_handoff", "review_material"]
    verification_required: bool
    cites: JsonObject | None


class Storage(Shape):
    mode: str
    authority: Literal["canonical"] = "canonical"
    vector_state: Literal["ready", "degraded", "disabled"]
    connection: ConnectionInfo

    @classmethod
    def of(cls, call: Call) -> Self:
        semantic = call.backend.searcher.semantic
        return cls(
            mode=call.backend.database.engine.name,
            vector_state=("degraded" if semantic.problem else "ready") if semantic else "disabled",
            connection=ConnectionInfo.of(call),
        )


class Consult(Shape):
    reason: str
    advice: str | None


class Cluster(Shape):
    cluster_id: str
    matching_keys: list[str]


class MemoryMap(Shape):
    clusters: list[Cluster]


class OfSession(Shape):
    working_summary: HandoffView | None = None
    structured_working_context: WorkingContext | None = None
    raw_tail: list[EventView] = Field(default_factory=list)


class Context(OfSession):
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


@operation(Capability.READ, AGENT)
def bootstrap_context(call: Call, request: Bootstrap) -> Context:
    """The latest handoff as structured data, with what matches your task. Read
    handoff.latestHandoff first and verify its live state. Creates no session."""
    name, scope = call.scope_name(request), call.find_scope(request)
    own, shared = _hits(call, request, scope)
    results = [*(_brief(hit, "primary") for hit in own), *(_brief(hit, "shared") for hit in shared)]
    workspace = across_workspace(call, request, request.query, request.consult_reason)
    handoffs = _handoffs(call.tx, scope, request, request.latest_checkpoint_limit)
    for key in request.related_scope_keys or []:
        related = call.find_scope(scoped("repo", key))
        theirs = _newest(call.tx, related, request.latest_checkpoint_limit)
        handoffs.latest_checkpoints += (
            each for each in theirs if not reads_as_an_order(each.as_json())
        )
    lead, reason = handoffs.latest_handoff, request.consult_reason
    return Context(
        **vars(_of_session(call, request)),
        scope=InScope(scope_type=name.type, scope_key=name.key),
        storage=Storage.of(call),
        consult=Consult(reason=reason, advice=_ALREADY_IN_CONTEXT.get(reason)),
        handoff=handoffs,
        memory_lifecycle=_lifecycle(call.tx, scope),
        memory_map=_memory_map(own, request.memory_map_limit),
        summary=f"{counted(len(results), 'result')}. "
        + (f"Latest handoff: {lead.summary_short}" if lead else "No handoff yet."),
        results=results,
        next_actions=lead.todos if lead else [],
        workspace=workspace,
    )


class Waiting(Shape):
    count: int
    items: list[CandidateView]


class ResumeHandoff(OfSession):
    latest_handoff: HandoffView | None
    durable_memories: list[MemoryView]
    recent_checkpoints: list[CheckpointView]
    memory_candidates: Waiting


class Resumed(Shape):
    storage: Storage
    handoff: ResumeHandoff
    suggested_live_checks: list[str]


@operation(Capability.READ, AGENT)
def sync_resume_context(call: Call, request: Resume) -> Resumed:
    """Resume a session whose exact sessionId you know: its working state and last turns."""
    scope = call.find_scope(request)
    own, shared = _hits(call, request, scope)
    handoffs, of_session = _handoffs(call.tx, scope, request, 3), _of_session(call, request)
    lead = of_session.working_summary or handoffs.latest_handoff
    candidates = [hit.candidate for hit in own if hit.candidate]
    return Resumed(
        storage=Storage.of(call),
        handoff=ResumeHandoff(
            **vars(of_session),
            latest_handoff=lead,
            durable_memories=[hit.memory for hit in (*own, *shared) if hit.memory],
            recent_checkpoints=handoffs.latest_checkpoints,
            memory_candidates=Waiting(count=len(candidates), items=candidates[:_CANDIDATES_SHOWN]),
        ),
        suggested_live_checks=lead.structured.live_state.verify_hints if lead else ["git status"],
    )


class ExpandCluster(Scoped):
    cluster_id: Name
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 20


class Expanded(Shape):
    cluster_id: str
    memories: list[MemoryView]


@operation(Capability.READ, AGENT)
def expand_memory_cluster(call: Call, request: ExpandCluster) -> Expanded:
    """Read the memories of one cluster in bootstrap's memoryMap. A cluster is a category."""
    found = select(Memory).filter_by(status=ACTIVE, category=request.cluster_id)
    found = found.where(Memory.scope_id.in_(call.scope_ids(request)))
    weightiest = found.order_by(Memory.importance.desc(), Memory.id.desc()).limit(request.limit)
    views = [MemoryView.of(call.tx, memory) for memory in call.tx.scalars(weightiest).all()]
    return Expanded(cluster_id=request.cluster_id, memories=views)


def _memory_map(hits: list[SearchHit], limit: int) -> MemoryMap:
    keys: defaultdict[str, list[str]] = defaultdict(list)
    for memory in (hit.memory for hit in hits if hit.memory):
        keys[memory.category].append(memory.key)
    clusters = [Cluster(cluster_id=name, matching_keys=keys[name]) for name in keys]
    return MemoryMap(clusters=clusters[:limit])


def _of_session(call: Call, request: Resume) -> OfSession:
    session = call.find_session(request, request.session_id) if request.session_id else None
    if session is None or session.purged_at:
        return OfSession()
    tx, end = call.tx, session.last_seq
    tail = sessions.window(tx, session.id, end - request.raw_tail_limit, end)
    return OfSession(
        working_summary=HandoffView.of(tx, latest.of_session(tx, session)) if end else None,
        structured_working_context=WorkingContext.of(session),
        raw_tail=[EventView.of(tx, event) for event in tail],
    )


def _handoffs(tx: Tx, scope: Scope | None, request: Resume, limit: int) -> Handoffs:
    if scope is None:
        return Handoffs()
    recent = latest.recent(tx, scope.id, request.branch) or latest.recent(tx, scope.id)
    views = [HandoffView.of(tx, found) for found in recent]
    thread_id = request.session_id or (views[0].session_id if views else None)
    thread, repo = (consolidation.latest(tx, scope.id, target) for target in (thread_id, None))
    return Handoffs(
        latest_handoff=views[0] if views else None,
        latest_by_agent={
            view.session_id.partition(":")[0]: view
            for view in reversed(views)
            if ":" in view.session_id
        },
        latest_checkpoints=_newest(tx, scope, limit),
        latest_consolidation=Consolidations(
            thread=CheckpointView.of(tx, thread) if thread and thread_id else None,
            repo=CheckpointView.of(tx, repo) if repo else None,
        ),
    )


def _newest(tx: Tx, scope: Scope | None, limit: int) -> list[CheckpointView]:
    found = select(Checkpoint).filter_by(scope_id=scope.id if scope else None, source=DISTILL)
    newest = tx.scalars(found.order_by(*store.LATEST_FIRST).limit(limit))
    return [CheckpointView.of(tx, each) for each in newest.all()]


def _hits(call: Call, request: Resume, scope: Scope | None) -> tuple[list[SearchHit], ...]:
    """The scope's own, and the shared ones."""
    sources = [Source.MEMORY, Source.CHECKPOINT, Source.CANDIDATE]
    own, shared = call.search([scope], sources, request.query, limit=request.limit), []
    if request.include_shared and request.scope != "shared":
        above = call.find_scope(request, "shared")
        shared = call.search([above], [Source.MEMORY], request.query, limit=_SHARED_HITS)
    return load_hits(call.tx, own), [hit for hit in load_hits(call.tx, shared) if hit.may_travel]


def _brief(hit: SearchHit, group: Literal["primary", "shared"]) -> BootstrapHit:
    trust, key, content = "review_material", "", hit.snippet
    if hit.memory:
        trust = "reviewed_durable" if hit.memory.trust == Trust.REVIEWED else "asserted"
        key, content = hit.memory.key, hit.memory.content
    elif hit.checkpoint:
        trust, key = "credible_recent_handoff", hit.checkpoint.id
    elif hit.candidate:
        key, content = hit.candidate.candidate.key, hit.candidate.candidate.content
    return BootstrapHit(
        group=group,
        type=hit.type,
        key=key,
        content=one_line(content, 280),
        trust=trust,
        verification_required=trust != "reviewed_durable",
        cites=hit.memory.cites if hit.memory else None,
    )


def _lifecycle(tx: Tx, scope: Scope | None) -> Lifecycle:
    week_ago = tx.now() - timedelta(days=7)
    is_promoted = Proposal.status == ProposalStatus.PROMOTED
    pending, recent, accepted, newest, promoted = tx.execute(
        select(
            func.count().filter(Proposal.status == ProposalStatus.PENDING),
            func.count().filter(Proposal.created_at > week_ago),
            func.count().filter(is_promoted, Proposal.reviewed_at > week_ago),
            func.max(Proposal.created_at),
            func.max(Proposal.reviewed_at).filter(is_promoted),
        ).where(Proposal.scope_id.in_([scope.id] if scope else []))
    ).one()
    return Lifecycle(
        pending_review_count=pending,
        candidates_last_7d=recent,
        promoted_last_7d=accepted,
        latest_candidate_at=newest,
        latest_promoted_at=promoted,
    )
