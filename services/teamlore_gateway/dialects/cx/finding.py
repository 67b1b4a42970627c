"""Context Matters' recall and search."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from teamlore.access.principal import Capability
from teamlore.common import scope_paths
from teamlore.common.memory_kinds import MemoryKind
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.memories import by_kind
from teamlore.memories.by_kind import ChainRecall, Labels
from teamlore.memories.models import Memory
from teamlore.scopes import by_path
from teamlore_gateway.arguments import Name, Names, Query, SnakeCase
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, queries, selection
from teamlore_gateway.dialects.cx.arguments import TOOLS, Limit
from teamlore_gateway.dialects.cx.entries import OPTIONAL, Bucket, EntryRow
from teamlore_gateway.dialects.cx.selection import GLOBAL, Place, Selector
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import operation

_NO_SCOPE_GIVEN = "No scope was given, so this is `global` alone. cwd_inferred names this repo."


class Filtered(SnakeCase):
    kinds: list[MemoryKind] | None = None
    tags: Names | None = Field(None, description="Any one of them.")
    limit: Limit = 20


class Recall(Filtered):
    query: Query = ""
    scope: Selector | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None


class RecallHeader(BaseModel):
    query: Annotated[str | None, OPTIONAL]
    routing: str
    tier: Annotated[str | None, OPTIONAL]
    candidates: int
    returned: int
    scope_chain: list[str]
    scope_hits: list[Bucket]
    kinds_histogram: list[Bucket]
    tags_histogram: list[Bucket]
    tokens: int


class Recalled(BaseModel):
    header: RecallHeader
    entries: list[EntryRow]
    advisories: list[str]


class _Matches(NamedTuple):
    """What one reading of a query found."""

    tier: str | None
    query: str
    # BM25 by memory id, in the order of the result.
    scores: dict[int, float]


@operation(Capability.READ, TOOLS)
def cx_recall(call: Call, request: Recall) -> Recalled:
    """Call when you get a task: the entries of one scope and its ancestors, feedback and decisions
    first. Query with 1 to 3 keywords, or not at all. Gives snippets; cx_get has the bodies."""
    place = selection.one(call, request.scope or GLOBAL, must_reach=request.scope is not None)
    chain = scope_paths.chain(place.path)
    paths = _stored_chain(call.tx, place)
    now = call.tx.now()
    recall = ChainRecall(
        list(paths), call.visible_scope_ids, Labels(request.kinds, request.tags), now
    )

    if request.query.strip():
        routing = "search"
        matches = _first_tier_with_hits(call, recall, request.query)
        candidates = len(matches.scores)
        memories = by_kind.load_in_order(call.tx, list(matches.scores)[: request.limit])
    else:
        routing = "tag_scope_walk" if request.tags else "scope_resolve"
        matches = _Matches(tier=None, query="", scores={})
        candidates = recall.count(call.tx)
        memories = recall.first(call.tx, request.limit)
    if request.max_tokens is not None:
        memories = _within_budget(memories, request.max_tokens)

    hits = Counter(paths[memory.scope_id] for memory in memories)
    header = RecallHeader(
        query=request.query if matches.tier else None,
        routing=routing,
        tier=matches.tier,
        candidates=candidates,
        returned=len(memories),
        scope_chain=chain,
        scope_hits=[Bucket(bucket=path, count=hits[path]) for path in chain if path in hits],
        kinds_histogram=entries.kinds_histogram(memories),
        tags_histogram=entries.tags_histogram(memories),
        tokens=sum(entries.tokens_of(memory) for memory in memories),
    )
    return Recalled(
        header=header,
        entries=_rows(memories, paths, now, matches.query, matches.scores),
        advisories=[] if request.scope else [_NO_SCOPE_GIVEN],
    )


def _stored_chain(tx: Tx, place: Place) -> dict[int, str]:
    """Map the ids of a place's scope and its ancestors to their paths, nearest first."""
    chain = scope_paths.chain(place.path)
    if place.resolution and place.scope is None:
        # This repo has no scope yet, and another of the same name may be at its path.
        chain = chain[1:]
    scopes = sorted(by_path.at_paths(tx, chain), key=lambda scope: chain.index(scope.path))
    return {scope.id: scope.path for scope in scopes}


def _first_tier_with_hits(call: Call, recall: ChainRecall, query: str) -> _Matches:
    for tier, reading in queries.tiers(query).items():
        scores = _keyword_scores(call, recall.scope_ids, reading)
        memory_ids = recall.order_matches(call.tx, scores)
        if memory_ids:
            return _Matches(
                tier, reading, {memory_id: scores[memory_id] for memory_id in memory_ids}
            )
    return _Matches(tier="none", query="", scores={})


def _within_budget(memories: Sequence[Memory], max_tokens: int) -> list[Memory]:
    """Keep the first memories that fit. The very first is kept whatever its size."""
    kept: list[Memory] = []
    tokens = 0
    for memory in memories:
        tokens += entries.tokens_of(memory)
        if kept and tokens > max_tokens:
            break
        kept.append(memory)
    return kept


class Search(Filtered):
    query: Query
    scope: Selector
    cursor: Name | None = None


class SearchHeader(BaseModel):
    query: str
    returned: int
    next_cursor: Annotated[str | None, OPTIONAL]
    scope_hits: list[Bucket]
    kinds_histogram: list[Bucket]
    tags_histogram: list[Bucket]
    tokens: int


class Searched(BaseModel):
    header: SearchHeader
    entries: list[EntryRow]


@operation(Capability.READ, TOOLS)
def cx_search(call: Call, request: Search) -> Searched:
    """Find entries by content when the scope is wide or unknown, best match first. Every word must
    match; "phrase", prefix*, AND, OR and NOT work. Gives snippets; cx_get has the bodies."""
    if not queries.words_of(request.query):
        raise InvalidRequest("The query has no word to search for.")
    paths = selection.many(call, request.scope).paths
    scores = _keyword_scores(call, list(paths), request.query)
    now = call.tx.now()
    memory_ids = by_kind.best_matches(call.tx, scores, Labels(request.kinds, request.tags), now)
    if request.cursor:
        memory_ids = _after_cursor(request.cursor, memory_ids, scores)

    page = memory_ids[: request.limit]
    next_cursor = None
    if len(memory_ids) > request.limit:
        last_id = page[-1]
        next_cursor = encode_cursor("cx_search", f"{last_id} {scores[last_id]}")
    memories = by_kind.load_in_order(call.tx, page)
    header = SearchHeader(
        query=request.query,
        returned=len(memories),
        next_cursor=next_cursor,
        scope_hits=entries.histogram(paths[memory.scope_id] for memory in memories),
        kinds_histogram=entries.kinds_histogram(memories),
        tags_histogram=entries.tags_histogram(memories),
        tokens=sum(entries.tokens_of(memory) for memory in memories),
    )
    return Searched(header=header, entries=_rows(memories, paths, now, request.query, scores))


def _after_cursor(cursor: str, memory_ids: list[int], scores: Mapping[int, float]) -> list[int]:
    last_id, last_score = decode_cursor(cursor, "cx_search", _parse_position)
    # A write moves every score a little, so the last entry marks the place while it is there.
    if last_id in memory_ids:
        return memory_ids[memory_ids.index(last_id) + 1 :]
    return [memory_id for memory_id in memory_ids if scores[memory_id] <= last_score]


def _parse_position(text: str) -> tuple[int, float]:
    memory_id, score = text.split()
    return int(memory_id), float(score)


def _keyword_scores(call: Call, scope_ids: Sequence[int], query: str) -> dict[int, float]:
    """Give the BM25 of every memory that matches the query, by its id."""
    # The search opens a transaction of its own.
    call.commit()
    return call.backend.searcher.every_match(scope_ids, queries.without_punctuation(query))


def _rows(
    memories: Sequence[Memory],
    paths: Mapping[int, str],
    now: datetime,
    query: str,
    scores: Mapping[int, float],
) -> list[EntryRow]:
    """Make the rows of a result. Their scores, if there are any, are spread from 0 to 1."""
    rows = [entries.as_row(memory, paths[memory.scope_id], now, query) for memory in memories]
    if not (scores and memories):
        return rows
    row_scores = [scores[memory.id] for memory in memories]
    lowest = min(row_scores)
    spread = max(row_scores) - lowest
    for row, score in zip(rows, row_scores, strict=True):
        row.score = round((score - lowest) / spread, 4) if spread else 1.0
    return rows
