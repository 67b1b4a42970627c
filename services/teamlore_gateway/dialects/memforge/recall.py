"""MemForge's operations that search memory, and that take feedback on the results."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from teamlore.access.principal import Capability
from teamlore.common.limits import QUERY_CHARS
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import Event
from teamlore.memories import store as memories
from teamlore.memories.models import Memory
from teamlore.scopes.models import NO_SCOPE_ID, Scope
from teamlore.search.models import Source
from teamlore.search.query import Filters, Mode
from teamlore.sleep import learnings
from teamlore.spend.catalog import chat_model
from teamlore.tiers import feedback, hot, near_matches, recall, timeline
from teamlore.tiers.recall import RankedId, RankedRow
from teamlore_gateway.arguments import Count, Metadata, Moment, Names, Query
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    TOOLS,
    AgentRequest,
    AgentResult,
    Result,
    Row,
    RowId,
    row_of_event,
    row_of_memory,
    scopes_of_agent,
)
from teamlore_gateway.dialects.memforge.caching import get_or_compute
from teamlore_gateway.dialects.memforge.reflections import Advice, advice_of
from teamlore_gateway.registry import operation

NonEmptyQuery = Annotated[Query, Field(min_length=1)]
Relevance = Literal["high", "medium", "low"]
_HIGH_RELEVANCE_ABOVE = 0.5
_MEDIUM_RELEVANCE_ABOVE = 0.2
_MAX_HINT_MATCHES = 20
# The retrieval id that a token which only reads gets. No retrieval has it.
_NOT_LOGGED = 0


class Search(AgentRequest):
    q: NonEmptyQuery
    limit: Annotated[int, Field(ge=1, le=200)] = 10
    mode: Literal["hybrid", "keyword", "semantic", "code"] = "hybrid"
    after: Moment | None = None
    before: Moment | None = None
    decay: Annotated[float, Field(ge=0, le=1_000)] = Field(0, description="A rate per hour.")
    max_tokens: Count | None = None
    rerank: bool = False


class Hit(Row):
    summary: str | None
    rank: float
    retrieval_id: int


@operation(Capability.READ, TOOLS, may_write=True)
def memforge_query(call: Call, request: Search) -> list[Hit]:
    """Search hot and warm memory. Give a hit's retrieval_id to memforge_feedback."""
    scope = call.find_scope(request.scope)
    scope_id = scope.id if scope else NO_SCOPE_ID
    search = partial(_search, call, request, scope, scope_id)
    ranking = get_or_compute(call, scope_id, request, "query", search)
    # The cache holds JSON, so a cached `RankedId` comes back as a plain list.
    ranked_ids = [RankedId(*fields) for fields in ranking]
    hits = recall.load(call.tx, ranked_ids)
    if request.max_tokens:
        hits = recall.fit_to_tokens(hits, request.max_tokens)

    retrieval_ids = _log_retrievals(call, scope_id, [hit.row for hit in hits])
    return [
        _hit_result(hit, retrieval_id)
        for hit, retrieval_id in zip(hits, retrieval_ids, strict=True)
    ]


def _log_retrievals(call: Call, scope_id: int, rows: Sequence[Memory | Event]) -> list[int]:
    """Count the rows as used, which sleep weighs. Return the ids that feedback names them by."""
    if call.principal.is_read_only or not rows:
        return [_NOT_LOGGED] * len(rows)
    call.reopen_for_writing()
    return feedback.log_retrievals(call.tx, scope_id, rows)


def _search(call: Call, request: Search, scope: Scope | None, scope_id: int) -> list[RankedId]:
    sources = [Source.MEMORY]
    # Hot rows are stored as events. This is the position of the first, or None if there are none.
    hot_start = hot.start(call.tx, scope_id)
    if hot_start is not None:
        sources.append(Source.EVIDENCE)
    mode: Mode = "keyword" if request.mode == "code" else request.mode
    rerank_by_model = request.rerank and chat_model(call.settings, "audit") is not None
    search = partial(
        call.search,
        [scope],
        sources,
        limit=request.limit + recall.SPARE_HITS,
        # Hot rows are separate notes, so a match must not boost the rows next to it.
        in_context=False,
        as_of=call.tx.now(),
        filters=Filters(since=request.after, until=request.before, turns_from=hot_start),
        half_life_days=recall.half_life_days(request.decay),
    )
    hits = search(request.q, mode=mode, by_model=rerank_by_model)

    found_a_word = any(hit.keyword_score for hit in hits)
    if mode != "semantic" and not found_a_word:
        hot_session_id = hot_start[0] if hot_start else None
        if words := near_matches.words_meant(call.tx, scope_id, request.q, hot_session_id):
            # The query stays in, since it may name a time.
            near_hits = search(" ".join([*words, request.q]), mode="keyword")
            hits = recall.joined(near_hits, hits)
    return recall.rescore(
        call.tx, scope_id, request.q, hits, limit=request.limit, keep_order=request.rerank
    )


def _hit_result(hit: RankedRow, retrieval_id: int) -> Hit:
    if isinstance(hit.row, Memory):
        row = row_of_memory(hit.row)
        summary = hit.row.details.summary
    else:
        row = row_of_event(hit.row)
        summary = None
    return Hit(
        id=row.id,
        content=row.content,
        metadata=row.metadata | {"retrieval_id": retrieval_id},
        time_start=row.time_start,
        time_end=row.time_end,
        consolidated_at=row.consolidated_at,
        summary=summary,
        rank=hit.rank,
        retrieval_id=retrieval_id,
    )


class Timeline(AgentRequest):
    start: Moment | None = Field(None, alias="from")
    to: Moment | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 50


class TimelineRow(Row):
    access_count: int


@operation(Capability.READ, TOOLS)
def memforge_timeline(call: Call, request: Timeline) -> list[TimelineRow]:
    """Warm memory in the order that it was stated, oldest first."""
    scope_id = request.scope_id(call)

    def find_ids() -> list[int]:
        return timeline.memory_ids(
            call.tx, scope_id, since=request.start, until=request.to, limit=request.limit
        )

    memory_ids = get_or_compute(call, scope_id, request, "timeline", find_ids)
    memory_by_id = recall.recallable_by_id(call.tx, memory_ids)
    accesses_by_id = feedback.count_accesses(call.tx, memory_ids)
    return [
        _timeline_row(memory_by_id[memory_id], accesses_by_id[memory_id].times)
        for memory_id in memory_ids
        if memory_id in memory_by_id
    ]


def _timeline_row(memory: Memory, access_count: int) -> TimelineRow:
    row = row_of_memory(memory)
    return TimelineRow(
        id=row.id,
        content=row.content,
        metadata=row.metadata,
        time_start=row.time_start,
        time_end=row.time_end,
        consolidated_at=row.consolidated_at,
        access_count=access_count,
    )


class ActiveRecall(AgentRequest):
    context: NonEmptyQuery
    limit: Annotated[int, Field(ge=1, le=20)] = 5


class Recollection(Result):
    id: int
    content: str
    relevance: Relevance
    retrieval_id: int


class Recalled(AgentResult):
    memories: list[Recollection]
    procedures: list[Advice]


@operation(Capability.READ, TOOLS, may_write=True)
def memforge_active_recall(call: Call, request: ActiveRecall) -> Recalled:
    """Before an action: the memories and procedures that bear on what you are about to do."""
    search = Search(
        agent_id=request.agent_id,
        namespace=request.namespace,
        q=request.context,
        limit=request.limit,
    )
    hits = memforge_query(call, search)
    recollections = [
        Recollection(
            id=hit.id,
            content=hit.content,
            relevance=_relevance(hit.rank),
            retrieval_id=hit.retrieval_id,
        )
        for hit in hits
    ]

    tx = call.tx
    scope_id = request.scope_id(call)
    procedures = learnings.procedures_for(tx, scope_id, tx.now(), request.context, request.limit)
    _log_retrievals(call, scope_id, procedures)
    return Recalled(
        agent_id=request.agent_id,
        memories=recollections,
        procedures=[advice_of(procedure) for procedure in procedures],
    )


def _relevance(rank: float) -> Relevance:
    if rank > _HIGH_RELEVANCE_ABOVE:
        return "high"
    if rank > _MEDIUM_RELEVANCE_ABOVE:
        return "medium"
    return "low"


class GiveHints(AgentRequest):
    keywords: Names | None = None
    entities: Names | None = None


class Hinted(AgentResult):
    memories_matched: int


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_hints(call: Call, request: GiveHints) -> Hinted:
    """Name what will matter. Memories with those words count as used, so sleep keeps them."""
    keywords = request.keywords or []
    entities = request.entities or []
    if not keywords and not entities:
        raise InvalidRequest("Give keywords or entities.")
    query = " ".join(keywords + entities)[:QUERY_CHARS]
    search = Search(
        agent_id=request.agent_id,
        namespace=request.namespace,
        q=query,
        mode="keyword",
        limit=_MAX_HINT_MATCHES,
    )
    # The query logs its hits as retrieved, which is what makes them count as used.
    hits = memforge_query(call, search)
    return Hinted(agent_id=request.agent_id, memories_matched=len(hits))


def _wrap_list_as_tags(metadata: object) -> object:
    """Accept a list too, since MemForge's own example sends one."""
    return {"tags": metadata} if isinstance(metadata, list) else metadata


class Feedback(AgentRequest):
    retrieval_ids: Annotated[list[RowId], Field(min_length=1, max_length=10_000)]
    outcome: Literal["positive", "negative", "neutral"]
    metadata: Annotated[Metadata | None, BeforeValidator(_wrap_list_as_tags)] = None


class FeedbackRecorded(AgentResult):
    updated: int
    outcome: str


@operation(Capability.WRITE, TOOLS)
def memforge_feedback(call: Call, request: Feedback) -> FeedbackRecorded:
    """Say whether hits helped. It moves their weight and confidence."""
    # MemForge's clients send no namespace with feedback. A retrieval's id is enough to find it.
    scope_ids = [scope.id for scope in scopes_of_agent(call, request.agent_id)]
    updated = 0
    for scope_id in feedback.scopes_holding(call.tx, scope_ids, request.retrieval_ids):
        memories.lock_scope(call.tx, scope_id)
        updated += feedback.record_outcome(
            call.tx, scope_id, request.retrieval_ids, request.outcome, request.metadata
        )
    return FeedbackRecorded(agent_id=request.agent_id, updated=updated, outcome=request.outcome)
