"""Finding rows, and hearing how they served."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.limits import QUERY_CHARS
from teamlore.common.tokens import query_terms
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import IS_KEPT, Event, HotRow
from teamlore.graph import queries as graph
from teamlore.memories import store as memories
from teamlore.memories.entries import stated_at
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.scopes.models import Scope
from teamlore.search.models import Chunk, Source
from teamlore.search.query import Filters, Mode
from teamlore.spend.catalog import chat_model
from teamlore.tiers import feedback, hot
from teamlore_gateway.arguments import Count, Metadata, Moment, Names, Query
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    TOOLS,
    Data,
    OfAgent,
    OwnData,
    Row,
    RowId,
    row_fields,
)
from teamlore_gateway.dialects.memforge.caching import cached
from teamlore_gateway.dialects.memforge.learning import Advice, procedures
from teamlore_gateway.registry import operation

Words = Annotated[Query, Field(min_length=1)]
# A source, the row's id and its rank.
Ranked = tuple[int, int, float]
_LEAST_SHARE_OF_BEST = 0.1
_OFF_SUBJECT = 0.8


class Search(OfAgent):
    q: Words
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


@operation(Capability.READ, TOOLS)
def memforge_query(call: Call, request: Search) -> list[Hit]:
    """Search hot and warm memory. Give a hit's retrieval_id to memforge_feedback."""
    scope_id, hits = request.scope_id(call), list[tuple[Memory | Event, float]]()
    ranked = cached(call, request, "query", lambda: _ranked(call, request, scope_id))
    rows, room = _rows(call.tx, ranked), (request.max_tokens or math.inf) * 4
    for row, rank in rows:
        if (room := room - len(row.content)) < 0 and hits:
            break
        hits.append((row, rank))
    call.reopen()
    logged = feedback.log(call.tx, scope_id, [row for row, _ in hits]) if hits else []
    return [_hit(row, rank, id_) for (row, rank), id_ in zip(hits, logged, strict=True)]


def _hit(row: Memory | Event, rank: float, retrieval_id: int) -> Hit:
    fields = row_fields(row)
    fields["metadata"]["retrieval_id"] = retrieval_id
    summary = row.details.summary if isinstance(row, Memory) else None
    return Hit(**fields, summary=summary, rank=rank, retrieval_id=retrieval_id)


def _ranked(call: Call, request: Search, scope_id: int) -> list[Ranked]:
    tx = call.tx
    first_hot = tx.execute(
        hot.rows(scope_id, Event.session_id, Event.id).order_by(HotRow.seq).limit(1)
    ).first()
    mode: Mode = "keyword" if request.mode == "code" else request.mode
    found = call.search(
        [tx.get(Scope, scope_id)],
        [Source.MEMORY, *[Source.EVIDENCE] * bool(first_hot)],
        request.q,
        limit=request.limit + 10,
        by_model=request.rerank and chat_model(call.settings, "audit") is not None,
        mode=mode,
        in_context=False,
        as_of=tx.now(),
        filters=Filters(
            since=request.after, until=request.before, turns_from=first_hot and tuple(first_hot)
        ),
        half_life_days=math.log(2) / request.decay / 24 if request.decay else None,
    )
    scored = [(int(hit.source), hit.source_id, hit.score) for hit in found]
    subjects = graph.named_in(call.tx, scope_id, request.q)
    ranked = [
        (
            int(Source.MEMORY if isinstance(row, Memory) else Source.EVIDENCE),
            row.id,
            round(score * _standing(row) * _aboutness(row, subjects), 6),
        )
        for row, score in _rows(call.tx, scored)
        if not isinstance(row, Memory) or row.role != MemoryRole.PROCEDURE
    ]
    ranked.sort(key=lambda each: -each[2] * (not request.rerank))
    least = _LEAST_SHARE_OF_BEST * max((each[2] for each in ranked), default=0)
    return [each for each in ranked if each[2] >= least][: request.limit]


def _standing(row: Memory | Event) -> float:
    """Weight and doubt tip the order of close hits, and do not outweigh relevance."""
    weight, confidence = (row.weight, row.confidence) if isinstance(row, Memory) else (0.5, 0.5)
    return (0.9 + 0.1 * weight) * (0.5 + min(confidence, 0.5))


def _aboutness(row: Memory | Event, subjects: set[str]) -> float:
    """The same words about another service, person or file are seldom the answer."""
    text = row.content.casefold()
    return _OFF_SUBJECT if subjects and not any(each in text for each in subjects) else 1


def _rows(tx: Tx, ranked: Sequence[Ranked]) -> list[tuple[Memory | Event, float]]:
    found: dict[tuple[int, int], Any] = {}
    for source, model, stands in (
        (Source.MEMORY, Memory, Memory.status == ACTIVE),
        (Source.EVIDENCE, Event, IS_KEPT),
    ):
        if ids := [id_ for kind, id_, _ in ranked if kind == source]:
            rows: Any = tx.scalars(select(model).where(model.id.in_(ids), stands))
            found |= {(source, row.id): row for row in rows}
    return [(found[kind, id_], rank) for kind, id_, rank in ranked if (kind, id_) in found]


class Timeline(OfAgent):
    start: Moment | None = Field(None, alias="from")
    to: Moment | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 50


class TimelineRow(Row):
    access_count: int


@operation(Capability.READ, TOOLS)
def memforge_timeline(call: Call, request: Timeline) -> list[TimelineRow]:
    """Warm memory in the order that it was stated, oldest first."""
    ids = cached(
        call, request, "timeline", lambda: _in_order(call.tx, request, request.scope_id(call))
    )
    rows, accesses = (
        _rows(call.tx, [(Source.MEMORY, id_, 0) for id_ in ids]),
        feedback.accesses(call.tx, ids),
    )
    return [
        TimelineRow(**row_fields(row), access_count=accesses.get(row.id, (0,))[0])
        for row, _ in rows
    ]


def _in_order(tx: Tx, request: Timeline, scope_id: int) -> list[int]:
    """The index has each time, to the second."""
    found = select(Memory).join(
        Chunk, (Chunk.source == Source.MEMORY) & (Chunk.source_id == Memory.id)
    )
    found = found.where(Chunk.scope_id == scope_id, Memory.role != MemoryRole.PROCEDURE)
    if request.start:
        found = found.where(Chunk.unix_time >= int(request.start.timestamp()))
    ids: dict[int, None] = {}
    for memory in tx.scalars(
        found.order_by(Chunk.unix_time, Memory.id).execution_options(yield_per=500)
    ):
        began, ended = Row(**row_fields(memory)).time_start, stated_at(memory)
        if len(ids) == request.limit or (request.to and ended > request.to + timedelta(days=3)):
            break
        if ended >= (request.start or ended) and began <= (request.to or began):
            ids[memory.id] = None
    return list(ids)


class ActiveRecall(OfAgent):
    context: Words
    limit: Annotated[int, Field(ge=1, le=20)] = 5


class Recollection(Data):
    id: int
    content: str
    relevance: Literal["high", "medium", "low"]
    retrieval_id: int


class Recalled(OwnData):
    memories: list[Recollection]
    procedures: list[Advice]


@operation(Capability.READ, TOOLS)
def memforge_active_recall(call: Call, request: ActiveRecall) -> Recalled:
    """Before an action: the memories and procedures that bear on what you are about to do."""
    hits = memforge_query(
        call, Search(agent_id=request.agent_id, q=request.context, limit=request.limit)
    )
    words, known = set(query_terms(request.context)), procedures(call, request, None, 1_000)
    shared = {each.id: len(words.intersection(query_terms(each.content))) for each in known}
    fitting = sorted((each for each in known if shared[each.id]), key=lambda each: -shared[each.id])
    feedback.log(call.tx, request.scope_id(call), fitting[: request.limit])
    return Recalled(
        agent_id=request.agent_id,
        memories=[
            Recollection(
                **hit.model_dump(include={"id", "content", "retrieval_id"}),
                relevance="high" if hit.rank > 0.5 else "medium" if hit.rank > 0.2 else "low",
            )
            for hit in hits
        ],
        procedures=[Advice.of(each) for each in fitting[: request.limit]],
    )


class GiveHints(OfAgent):
    keywords: Names | None = None
    entities: Names | None = None


class Hinted(OwnData):
    memories_matched: int


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_hints(call: Call, request: GiveHints) -> Hinted:
    """Name what will matter. Memories with those words count as used, so sleep keeps them."""
    words = " ".join([*(request.keywords or []), *(request.entities or [])])[:QUERY_CHARS]
    if not words:
        raise InvalidRequest("Give keywords or entities.")
    hits = memforge_query(
        call, Search(agent_id=request.agent_id, q=words, mode="keyword", limit=20)
    )
    return Hinted(agent_id=request.agent_id, memories_matched=len(hits))


def _as_object(given: object) -> object:
    return {"tags": given} if isinstance(given, list) else given


class Feedback(OfAgent):
    retrieval_ids: Annotated[list[RowId], Field(min_length=1, max_length=10_000)]
    outcome: Literal["positive", "negative", "neutral"]
    metadata: Annotated[Metadata | None, BeforeValidator(_as_object)] = None


class Heard(OwnData):
    updated: int
    outcome: str


@operation(Capability.WRITE, TOOLS)
def memforge_feedback(call: Call, request: Feedback) -> Heard:
    """Say whether hits helped. It moves their weight and confidence."""
    if scope_id := request.scope_id(call):
        memories.lock_scope(call.tx, scope_id)
    updated = feedback.record(
        call.tx, scope_id, request.retrieval_ids, request.outcome, request.metadata
    )
    return Heard(agent_id=request.agent_id, updated=updated, outcome=request.outcome)
