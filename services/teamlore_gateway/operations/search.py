"""Search over memories, checkpoints, candidates and evidence."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.briefing import hit_rows
from teamlore.briefing.hit_rows import HitRow
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.common.text import shorten
from teamlore.db.database import Tx
from teamlore.errors import Forbidden
from teamlore.evidence.filters import HistoryFilter
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory, Trust
from teamlore.memories.search_filters import resolve_filters
from teamlore.review import overruled
from teamlore.review.models import Proposal
from teamlore.review.risks import reads_as_an_order
from teamlore.scopes.models import Scope
from teamlore.scopes.workspaces import Plan, PlanWarning
from teamlore.search.chunking import CHUNK_CHARS
from teamlore.search.models import Source
from teamlore.search.query import Hit, Mode, Syntax
from teamlore_gateway.arguments import (
    RARE,
    FilePath,
    InTimeZone,
    Moment,
    Name,
    Query,
    Since,
    Until,
    scoped,
)
from teamlore_gateway.call import Call
from teamlore_gateway.operations.workspaces import Federated, plan_for
from teamlore_gateway.registry import FOR_AGENTS, operation
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, InScope, MemoryView

HitType = Literal["memory", "checkpoint", "candidate", "evidence"]
RecordView = MemoryView | CheckpointView | CandidateView | EventView

_SCORE_DIGITS = 6


def _field_omitted_if_none() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class Search(InTimeZone, Federated):
    query: Query
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    search_scopes: Literal["scope", "repo", "shared", "repo+shared", "local"] = "scope"
    types: list[HitType] = Field(["memory", "checkpoint", "candidate"], min_length=1)
    mode: Annotated[Mode, RARE] = "hybrid"
    syntax: Syntax = Field("plain", description='boolean: all words, "phrase", prefix*, OR, NOT.')
    session_id: Name | None = None
    since: Since | None = None
    until: Annotated[Until | None, RARE] = None
    person: Annotated[Name | None, RARE] = None
    file: Annotated[FilePath | None, RARE] = None
    branch: Annotated[Name | None, RARE] = None
    category: Name | None = None
    tags: Annotated[list[Name], Field(max_length=100)] | None = None
    trust: Annotated[Trust | None, RARE] = None
    as_of: Annotated[Moment | None, RARE] = Field(None, description='What "last week" counts from.')
    half_life_days: Annotated[Annotated[float, Field(ge=0.01, le=100_000)] | None, RARE] = None
    shared_scope_key: Annotated[Name | None, RARE] = None
    rerank: Annotated[bool, RARE] = Field(
        False, description="Have the model reorder the best hits. Costs money."
    )


class Retrieval(Shape):
    method: Mode
    keyword_score: float | None
    similarity: float | None


class SearchHit(Shape):
    type: str
    score: float
    snippet: str
    why: list[str]
    duplicates: int
    retrieval: Retrieval
    source: InScope
    # Of these four, only the one that `type` names is set.
    memory: MemoryView | None = _field_omitted_if_none()
    checkpoint: CheckpointView | None = _field_omitted_if_none()
    candidate: CandidateView | None = _field_omitted_if_none()
    evidence: EventView | None = _field_omitted_if_none()

    @property
    def may_travel(self) -> bool:
        """Whether this is safe to show in another repo: reviewed, or free of prompt injection."""
        is_reviewed = self.memory is not None and self.memory.trust == Trust.REVIEWED
        return is_reviewed or not reads_as_an_order(self.as_json())


class WorkspaceLimits(Shape):
    result_limit: int
    per_scope_limit: int


class WorkspaceResults(Shape):
    enabled: bool
    scope_plan: Plan
    results: list[SearchHit]
    warnings: list[PlanWarning]
    limits: WorkspaceLimits


class WorkspaceSearch(Shape):
    kind: Literal["workspace_search"] = "workspace_search"
    results: list[SearchHit]
    workspace: WorkspaceResults


@operation(Capability.READ, FOR_AGENTS)
def search(call: Call, request: Search) -> list[SearchHit] | WorkspaceSearch:
    """Find past decisions, errors, files or work. Add "evidence" to types to search the turns
    too."""
    scopes = _scopes_to_search(call, request)
    filters = resolve_filters(
        call.tx,
        [scope.id for scope in scopes],
        session_name=request.session_id,
        history=HistoryFilter(person=request.person, file=request.file, branch=request.branch),
        since=request.since,
        until=request.until,
        category=request.category,
        tags=request.tags,
        trust=request.trust,
    )
    sources = [Source[name.upper()] for name in set(request.types)]
    hits = call.search(
        scopes,
        sources,
        request.query,
        limit=request.limit,
        by_model=request.rerank,
        mode=request.mode,
        syntax=request.syntax,
        filters=filters,
        as_of=request.as_of,
        half_life_days=request.half_life_days,
        time_zone=request.time_zone,
    )
    # Each result names its scope. Caching the scopes saves reading them again.
    call.tx.cache_rows(scopes)
    results = load_hits(call.tx, hits)
    if request.search_scopes == "repo+shared":
        results = [hit for hit in results if hit.source.scope_type != "shared" or hit.may_travel]

    workspace = across_workspace(call, request, request.query, reason="targeted_search")
    if workspace:
        return WorkspaceSearch(results=results, workspace=workspace)
    return results


def across_workspace(
    call: Call, request: Federated, query: str, reason: str
) -> WorkspaceResults | None:
    """Search the memories of a workspace's other scopes, and their handoffs if asked."""
    if request.workspace_key is None:
        return None
    plan = plan_for(call, request.workspace_key, request, request.workspace_mode, query, reason)
    sources = [Source.MEMORY]
    if request.include_workspace_handoffs:
        sources.append(Source.CHECKPOINT)

    hits = []
    for scope in _scopes_in_plan(call, plan, request):
        hits += call.search([scope], sources, query, limit=request.workspace_per_scope_limit)
    hits.sort(key=lambda hit: hit.score, reverse=True)
    results = [hit for hit in load_hits(call.tx, hits) if hit.may_travel]
    return WorkspaceResults(
        enabled=plan.enabled,
        scope_plan=plan,
        results=results[: request.workspace_result_limit],
        warnings=plan.warnings,
        limits=WorkspaceLimits(
            result_limit=request.workspace_result_limit,
            per_scope_limit=request.workspace_per_scope_limit,
        ),
    )


def load_hits(tx: Tx, hits: Sequence[Hit]) -> list[SearchHit]:
    """Load the record of each hit, and build the results that a caller sees."""
    pairs = hit_rows.with_rows(tx, hits)
    views = _views_of(tx, [row for _, row in pairs])
    results = []
    for hit, row in pairs:
        result = _search_hit(hit, views[row])
        is_marked = result.checkpoint and overruled.MARK in result.checkpoint.summary_text
        if is_marked and isinstance(row, Checkpoint):
            result.snippet = overruled.overruled_behind(tx, row).marked(hit.snippet)
        if isinstance(row, Memory | Proposal):
            result.snippet = _without_key_and_tags(hit.snippet, row)
        results.append(result)
    return results


def _without_key_and_tags(snippet: str, row: Memory | Proposal) -> str:
    """Drop the last two lines of a wording's searchable text, which are there only to be found."""
    lines = snippet.split("\n")
    for label in (" ".join(row.tags), row.key):
        if lines and lines[-1] == label:
            lines.pop()
    # The last chunk of a long text may hold nothing else.
    return "\n".join(lines) or shorten(row.content, CHUNK_CHARS)


def _scopes_to_search(call: Call, request: Search) -> list[Scope]:
    """Find the scopes that `searchScopes` names. One that holds nothing yet is left out."""
    kinds = request.search_scopes.split("+")
    if request.search_scopes == "scope":
        # The default value means the type of scope that the request's `scope` argument gives.
        kinds = [request.scope]
    scopes: list[Scope | None] = []
    for kind in kinds:
        if kind in ("repo", "private"):
            scopes += call.own_scopes(scoped(kind, request.scope_key))
        elif kind == "shared" and request.shared_scope_key:
            scopes.append(call.find_scope(scoped("shared", request.shared_scope_key)))
        else:
            scopes.append(call.find_scope(request, kind))
    return [scope for scope in scopes if scope]


def _scopes_in_plan(call: Call, plan: Plan, request: Federated) -> list[Scope | None]:
    """Find the scopes to consult. If the shared one is forbidden, the plan gets a warning."""
    scopes = []
    if plan.enabled:
        members = plan.included_scopes
        if not request.include_primary_in_workspace_results:
            # The primary scope comes first.
            members = members[1:]
        for member in members:
            scopes.append(call.find_scope(scoped(member.scope_type, member.scope_key)))
    if plan.include_shared:
        try:
            scopes.append(call.find_scope(scoped("shared", key=None)))
        except Forbidden as refusal:
            plan.warnings.append(
                PlanWarning(code="shared_scope_forbidden", message=refusal.message)
            )
    return scopes


def _views_of(tx: Tx, rows: Sequence[HitRow]) -> dict[HitRow, RecordView]:
    views: dict[HitRow, RecordView] = {}
    if checkpoints := [row for row in rows if isinstance(row, Checkpoint)]:
        views.update(zip(checkpoints, CheckpointView.of_each(tx, checkpoints), strict=True))
    if proposals := [row for row in rows if isinstance(row, Proposal)]:
        views.update(zip(proposals, CandidateView.of_each(tx, proposals), strict=True))
    for row in rows:
        if isinstance(row, Memory):
            views[row] = MemoryView.of(tx, row)
        elif isinstance(row, Event):
            views[row] = EventView.of(tx, row)
    return views


def _search_hit(hit: Hit, record: RecordView) -> SearchHit:
    return SearchHit(
        type=hit.source.name.lower(),
        score=round(hit.score, _SCORE_DIGITS),
        snippet=hit.snippet,
        why=hit.why,
        duplicates=hit.duplicates,
        retrieval=Retrieval(
            method=_retrieval_method(hit),
            keyword_score=hit.keyword_score,
            similarity=hit.similarity,
        ),
        source=InScope(scope_type=record.scope_type, scope_key=record.scope_key),
        memory=record if isinstance(record, MemoryView) else None,
        checkpoint=record if isinstance(record, CheckpointView) else None,
        candidate=record if isinstance(record, CandidateView) else None,
        evidence=record if isinstance(record, EventView) else None,
    )


def _retrieval_method(hit: Hit) -> Mode:
    if not hit.similarity:
        return "keyword"
    return "hybrid" if hit.keyword_score else "semantic"
