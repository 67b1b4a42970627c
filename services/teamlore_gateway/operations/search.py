"""Search over memories, checkpoints, candidates and evidence."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import bindparam, select

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.errors import Forbidden
from teamlore.evidence.models import Event, Session
from teamlore.memories import store
from teamlore.memories.models import Memory, Trust
from teamlore.review.models import Proposal
from teamlore.review.risks import reads_as_an_order
from teamlore.scopes.workspaces import Notice, Plan
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Mode, Syntax
from teamlore_gateway.arguments import RARE, Moment, Name, Query, Until, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.operations.workspaces import Federated, plan_for
from teamlore_gateway.registry import AGENT, operation
from teamlore_gateway.views import CandidateView, CheckpointView, EventView, InScope, MemoryView

HitType = Literal["memory", "checkpoint", "candidate", "evidence"]

_RECORDS: dict[Source, tuple[Any, Any]] = {
    Source.MEMORY: (Memory, MemoryView),
    Source.CHECKPOINT: (Checkpoint, CheckpointView),
    Source.CANDIDATE: (Proposal, CandidateView),
    Source.EVIDENCE: (Event, EventView),
}


_BY_IDS = {
    source: select(model).where(model.id.in_(bindparam("ids")))
    for source, (model, _) in _RECORDS.items()
}
_SESSIONS = select(Session).where(Session.id.in_(bindparam("ids")))


def _if_present() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class Search(Federated):
    query: Query
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    search_scopes: Literal["scope", "repo", "shared", "repo+shared", "local"] = "scope"
    types: list[HitType] = Field(["memory", "checkpoint", "candidate"], min_length=1)
    mode: Annotated[Mode, RARE] = "hybrid"
    syntax: Syntax = Field("plain", description='boolean: all words, "phrase", prefix*, OR, NOT.')
    session_id: Name | None = None
    since: Moment | None = None
    until: Annotated[Until | None, RARE] = None
    category: Name | None = None
    tags: Annotated[list[Name], Field(max_length=100)] | None = None
    trust: Annotated[Trust | None, RARE] = None
    as_of: Annotated[Moment | None, RARE] = Field(None, description='What "last week" counts from.')
    half_life_days: Annotated[Annotated[float, Field(ge=0.01, le=100_000)] | None, RARE] = None
    shared_scope_key: Annotated[Name | None, RARE] = None
    rerank: Annotated[bool, RARE] = Field(
        False, description="Have the model reorder the best hits. Costs money."
    )

    def filters(self, tx: Tx, scope_ids: list[int]) -> Filters:
        session_ids = memory_ids = None
        if self.session_id:
            named = select(Session.id).filter_by(external_id=self.session_id)
            session_ids = tx.scalars(named.where(Session.scope_id.in_(scope_ids))).all()
        if labels := store.labelled(self.tags, category=self.category, trust=self.trust):
            memory_ids = tx.scalars(
                select(Memory.id).where(Memory.scope_id.in_(scope_ids), *labels)
            ).all()
        return Filters(session_ids, self.since, self.until, memory_ids)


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
    memory: MemoryView | None = _if_present()
    checkpoint: CheckpointView | None = _if_present()
    candidate: CandidateView | None = _if_present()
    evidence: EventView | None = _if_present()

    @property
    def may_travel(self) -> bool:
        """Whether another repo's agent may be handed this, unasked."""
        is_reviewed = self.memory is not None and self.memory.trust == Trust.REVIEWED
        return is_reviewed or not reads_as_an_order(self.as_json())


class WorkspaceResults(Shape):
    enabled: bool
    scope_plan: Plan
    results: list[SearchHit]
    warnings: list[Notice]
    limits: dict[str, int]


class WorkspaceSearch(Shape):
    kind: Literal["workspace_search"] = "workspace_search"
    results: list[SearchHit]
    workspace: WorkspaceResults


@operation(Capability.READ, AGENT)
def search(call: Call, request: Search) -> list[SearchHit] | WorkspaceSearch:
    """Find past decisions, errors, files or work, by words and by meaning. Add "evidence" to types
    to search the turns themselves."""
    wanted = request.scope if request.search_scopes == "scope" else request.search_scopes
    named = (
        {"shared": scoped("shared", request.shared_scope_key)} if request.shared_scope_key else {}
    )
    scopes = [call.find_scope(named.get(kind, request), kind) for kind in wanted.split("+")]
    sources = [Source[name.upper()] for name in set(request.types)]
    hits = call.search(
        scopes,
        sources,
        request.query,
        limit=request.limit,
        by_model=request.rerank,
        mode=request.mode,
        syntax=request.syntax,
        filters=request.filters(call.tx, [scope.id for scope in scopes if scope]),
        as_of=request.as_of,
        half_life_days=request.half_life_days,
    )
    # The views name their scope, which need not be read again.
    call.tx.keep_related(filter(None, scopes))
    results = load_hits(call.tx, hits)
    if wanted == "repo+shared":
        results = [hit for hit in results if hit.source.scope_type == "repo" or hit.may_travel]
    workspace = across_workspace(call, request, request.query, "targeted_search")
    return WorkspaceSearch(results=results, workspace=workspace) if workspace else results


def across_workspace(
    call: Call, request: Federated, query: str, reason: str
) -> WorkspaceResults | None:
    """The other members' memories, and their handoffs if asked for. Never their candidates."""
    if request.workspace_key is None:
        return None
    plan = plan_for(call, request.workspace_key, request, request.workspace_mode, query, reason)
    others = plan.included_scopes[not request.include_primary_in_workspace_results :]
    places = [scoped(each.scope_type, each.scope_key) for each in others if plan.enabled]
    scopes = [call.find_scope(place) for place in places]
    if plan.include_shared:
        try:
            scopes.append(call.find_scope(scoped("shared", None)))
        except Forbidden as refusal:
            plan.warnings.append(Notice(code="shared_scope_forbidden", message=refusal.message))
    sources = [Source.MEMORY, *[Source.CHECKPOINT] * request.include_workspace_handoffs]
    most, each_most = request.workspace_result_limit, request.workspace_per_scope_limit
    hits = [
        hit for scope in scopes for hit in call.search([scope], sources, query, limit=each_most)
    ]
    found = load_hits(call.tx, sorted(hits, key=lambda hit: -hit.score))
    return WorkspaceResults(
        enabled=plan.enabled,
        scope_plan=plan,
        results=[hit for hit in found if hit.may_travel][:most],
        warnings=plan.warnings,
        limits={"resultLimit": most, "perScopeLimit": each_most},
    )


def load_hits(tx: Tx, hits: Sequence[Hit]) -> list[SearchHit]:
    rows: dict[tuple[Source, int], Any] = {}
    for source in {hit.source for hit in hits}:
        ids = [hit.source_id for hit in hits if hit.source is source]
        rows |= {(source, row.id): row for row in tx.scalars(_BY_IDS[source], {"ids": ids})}
    if ids := list({getattr(row, "session_id", None) or 0 for row in rows.values()} - {0}):
        tx.keep_related(tx.scalars(_SESSIONS, {"ids": ids}))
    return [
        _describe(tx, hit, rows[key])
        for hit in hits
        if (key := (hit.source, hit.source_id)) in rows
    ]


def _describe(tx: Tx, hit: Hit, row: object) -> SearchHit:
    record = _RECORDS[hit.source][1].of(tx, row)
    method: Mode = (
        "keyword" if not hit.similarity else "hybrid" if hit.keyword_score else "semantic"
    )
    return SearchHit(
        type=hit.source.name.lower(),
        score=round(hit.score, 6),
        snippet=hit.snippet,
        why=hit.why,
        duplicates=hit.duplicates,
        retrieval=Retrieval(
            method=method, keyword_score=hit.keyword_score, similarity=hit.similarity
        ),
        source=InScope(scope_type=record.scope_type, scope_key=record.scope_key),
        **{hit.source.name.lower(): record},
    )
