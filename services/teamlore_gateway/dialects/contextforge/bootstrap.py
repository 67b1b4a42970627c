"""The context that an agent reads when it starts or resumes, in ContextForge's format."""

from collections import defaultdict
from datetime import timedelta
from typing import Annotated, NamedTuple

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.briefing import overview
from teamlore.checkpoints import consolidation, latest
from teamlore.common.inert import no_effect
from teamlore.common.shapes import Shape
from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.review.risks import reads_as_an_order
from teamlore.scopes.models import Scope
from teamlore.search.models import Source
from teamlore_gateway.arguments import RARE, ConsultReason, Name, Query, Scoped, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge.bootstrap_views import (
    BootstrapHit,
    Cluster,
    Consolidations,
    Consult,
    Context,
    Handoffs,
    Lifecycle,
    MemoryMap,
    Resumed,
    ResumeHandoff,
    SessionState,
    Storage,
    Waiting,
)
from teamlore_gateway.dialects.contextforge.working_context import WorkingContext
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.operations.search import SearchHit, across_workspace, load_hits
from teamlore_gateway.operations.workspaces import Federated
from teamlore_gateway.registry import FOR_AGENTS, operation
from teamlore_gateway.views import CheckpointView, EventView, InScope, MemoryView

_MAX_SHARED_HITS = 3
_CANDIDATES_SHOWN = 3
_CHECKPOINTS_ON_RESUME = 3
# For these values of `consultReason`, the result points the agent to a better source.
_ADVICE_BY_REASON = {
    "active_session": "The session is under way: its own context is newer than any handoff.",
    "targeted_search": "Use search for a look-up.",
    "live_state_check": "Ask git, CI or the service itself: a handoff holds only what was seen.",
}


class Resume(Scoped):
    query: Query
    session_id: Name | None = None
    consult_reason: Annotated[ConsultReason, no_effect("Every resume gets the same.")] = "resume"
    branch: Annotated[Name | None, RARE] = None
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 8
    raw_tail_limit: Annotated[int, Field(ge=0, le=100)] = 0
    include_shared: bool = False


class Bootstrap(Federated, Resume):
    consult_reason: ConsultReason = "unknown"
    latest_checkpoint_limit: Annotated[int, Field(ge=0, le=3), RARE] = 1
    related_scope_keys: Annotated[list[Name], Field(max_length=20)] | None = None
    memory_map_limit: Annotated[int, Field(ge=0, le=20), RARE] = 5


@operation(Capability.READ, FOR_AGENTS)
def bootstrap_context(call: Call, request: Bootstrap) -> Context:
    """The latest handoff as data, and what matches your task. Verify its live state."""
    scope_name = call.scope_name(request)
    scope = call.find_scope(request)
    hits = _search(call, request, scope)
    results = [BootstrapHit.of(hit, "primary") for hit in hits.primary]
    results += [BootstrapHit.of(hit, "shared") for hit in hits.shared]
    workspace = across_workspace(call, request, request.query, request.consult_reason)

    handoffs = _handoffs(call.tx, scope, request, request.latest_checkpoint_limit)
    handoffs.latest_checkpoints += _related_checkpoints(call, request)
    handoff = handoffs.latest_handoff
    handoff_summary = f"Latest handoff: {handoff.summary_short}" if handoff else "No handoff yet."
    state = _session_state(call, request)
    advice = _ADVICE_BY_REASON.get(request.consult_reason)
    return Context(
        working_summary=state.working_summary,
        structured_working_context=state.structured_working_context,
        raw_tail=state.raw_tail,
        scope=InScope(scope_type=scope_name.type, scope_key=scope_name.key),
        storage=Storage.of(call),
        consult=Consult(reason=request.consult_reason, advice=advice),
        handoff=handoffs,
        memory_lifecycle=_review_lifecycle(call.tx, scope),
        memory_map=_memory_map(hits.primary, request.memory_map_limit),
        summary=f"{counted(len(results), 'result')}. {handoff_summary}",
        results=results,
        next_actions=handoff.todos if handoff else [],
        workspace=workspace,
    )


@operation(Capability.READ, FOR_AGENTS)
def sync_resume_context(call: Call, request: Resume) -> Resumed:
    """Resume a session by its exact sessionId: its state and last turns."""
    scope = call.find_scope(request)
    hits = _search(call, request, scope)
    handoffs = _handoffs(call.tx, scope, request, _CHECKPOINTS_ON_RESUME)
    state = _session_state(call, request)
    handoff = state.working_summary or handoffs.latest_handoff
    candidates = [hit.candidate for hit in hits.primary if hit.candidate]
    live_checks = handoff.structured.live_state.verify_hints if handoff else ["git status"]
    return Resumed(
        storage=Storage.of(call),
        handoff=ResumeHandoff(
            working_summary=state.working_summary,
            structured_working_context=state.structured_working_context,
            raw_tail=state.raw_tail,
            latest_handoff=handoff,
            durable_memories=[hit.memory for hit in hits.primary + hits.shared if hit.memory],
            recent_checkpoints=handoffs.latest_checkpoints,
            memory_candidates=Waiting(count=len(candidates), items=candidates[:_CANDIDATES_SHOWN]),
        ),
        suggested_live_checks=live_checks,
    )


class ExpandCluster(Scoped):
    cluster_id: Name
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 20


class Expanded(Shape):
    cluster_id: str
    memories: list[MemoryView]


@operation(Capability.READ, FOR_AGENTS)
def expand_memory_cluster(call: Call, request: ExpandCluster) -> Expanded:
    """Read the memories of one cluster in bootstrap's memoryMap."""
    scope_ids = call.scope_ids(request)
    memories = overview.memories_in_category(call.tx, scope_ids, request.cluster_id, request.limit)
    views = [MemoryView.of(call.tx, memory) for memory in memories]
    return Expanded(cluster_id=request.cluster_id, memories=views)


class _Hits(NamedTuple):
    primary: list[SearchHit]
    shared: list[SearchHit]


def _search(call: Call, request: Resume, scope: Scope | None) -> _Hits:
    """Search the scope itself and, if the caller asks for it, the shared memories."""
    sources = [Source.MEMORY, Source.CHECKPOINT, Source.CANDIDATE]
    primary = call.search([scope], sources, request.query, limit=request.limit)
    shared = []
    if request.include_shared and request.scope != "shared":
        shared_scope = call.find_scope(request, "shared")
        shared = call.search([shared_scope], [Source.MEMORY], request.query, limit=_MAX_SHARED_HITS)
    return _Hits(
        primary=load_hits(call.tx, primary),
        # Leave out unreviewed shared memories that read as instructions to an agent.
        shared=[hit for hit in load_hits(call.tx, shared) if hit.may_travel],
    )


def _memory_map(hits: list[SearchHit], limit: int) -> MemoryMap:
    keys_by_category = defaultdict(list)
    for hit in hits:
        if hit.memory:
            keys_by_category[hit.memory.category].append(hit.memory.key)
    clusters = [
        Cluster(cluster_id=category, matching_keys=keys)
        for category, keys in keys_by_category.items()
    ]
    return MemoryMap(clusters=clusters[:limit])


def _session_state(call: Call, request: Resume) -> SessionState:
    session = call.find_session(request, request.session_id) if request.session_id else None
    if session is None or session.purged_at:
        return SessionState()
    tx = call.tx
    last_seq = session.last_seq
    tail = sessions.window(tx, session.id, last_seq - request.raw_tail_limit, last_seq)
    working_summary = None
    if last_seq > 0:
        working_summary = HandoffView.of(tx, latest.of_session(tx, session))
    return SessionState(
        working_summary=working_summary,
        structured_working_context=WorkingContext.of(session),
        raw_tail=[EventView.of(tx, event) for event in tail],
    )


def _handoffs(tx: Tx, scope: Scope | None, request: Resume, checkpoint_limit: int) -> Handoffs:
    if scope is None:
        return Handoffs()
    # A branch with no handoff gets the repo's newest.
    recent = latest.recent(tx, [scope.id], request.branch) or latest.recent(tx, [scope.id])
    views = [HandoffView.of(tx, handoff) for handoff in recent]
    newest = views[0] if views else None
    session_id = request.session_id
    if session_id is None and newest:
        session_id = newest.session_id
    return Handoffs(
        latest_handoff=newest,
        latest_by_agent=_latest_by_agent(views),
        latest_checkpoints=_newest_checkpoints(tx, scope, checkpoint_limit),
        latest_consolidation=Consolidations(
            thread=_latest_consolidation(tx, scope, session_id) if session_id else None,
            repo=_latest_consolidation(tx, scope, None),
        ),
    )


def _latest_by_agent(newest_first: list[HandoffView]) -> dict[str, HandoffView]:
    """Pick each agent's newest handoff. The agent of the session `codex:123` is `codex`."""
    by_agent = {}
    # Oldest first, so that a newer handoff overwrites an older one.
    for handoff in reversed(newest_first):
        agent, colon, _ = handoff.session_id.partition(":")
        if colon:
            by_agent[agent] = handoff
    return by_agent


def _latest_consolidation(tx: Tx, scope: Scope, session_id: str | None) -> CheckpointView | None:
    checkpoint = consolidation.latest(tx, scope.id, session_id)
    return CheckpointView.of(tx, checkpoint) if checkpoint else None


def _newest_checkpoints(tx: Tx, scope: Scope, limit: int) -> list[CheckpointView]:
    checkpoints = overview.newest_checkpoints(tx, scope.id, limit)
    return [CheckpointView.of(tx, checkpoint) for checkpoint in checkpoints]


def _related_checkpoints(call: Call, request: Bootstrap) -> list[CheckpointView]:
    """List the related repos' newest checkpoints, except those that look like prompt injection."""
    views = []
    for key in request.related_scope_keys or []:
        if scope := call.find_scope(scoped("repo", key)):
            views += _newest_checkpoints(call.tx, scope, request.latest_checkpoint_limit)
    return [view for view in views if not reads_as_an_order(view.as_json())]


def _review_lifecycle(tx: Tx, scope: Scope | None) -> Lifecycle:
    scope_ids = [scope.id] if scope else []
    activity = overview.review_activity(tx, scope_ids, recent=timedelta(days=7))
    return Lifecycle(
        pending_review_count=activity.pending,
        candidates_last_7d=activity.proposed_recently,
        promoted_last_7d=activity.promoted_recently,
        latest_candidate_at=activity.last_proposed_at,
        latest_promoted_at=activity.last_promoted_at,
    )
