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
from teamlore_gateway.dialects.cx.entries import OMIT_IF_NONE, Bucket, EntryRow
from teamlore_gateway.dialects.cx.selection import GLOBAL, Place, Selector
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import operation

_SCORE_DECIMALS = 4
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
    query: Annotated[str | None, OMIT_IF_NONE]
    routing: str
    tier: Annotated[str | None, OMIT_IF_NONE]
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
    """The matches of one tier of a query. `queries.tiers` makes the exact and the looser tiers."""

    tier: str | None
    query: str
    # The BM25 score of each memory id, in the order in which to return them.
    scores: dict[int, float]


@operation(Capability.READ, TOOLS)
def cx_recall(call: Call, request: Recall) -> Recalled:
    """Call when you get a task: the entries of one scope and its ancestors, feedback and decisions
    first. Query with 1 to 3 keywords, or not at all. Gives snippets; cx_get has the bodies."""
    if request.scope:
        place = selection.resolve_one(call, request.scope)
    else:
        # The caller did not ask for `global`, so a token without a grant for it gets no error.
        place = selection.resolve_one(call, GLOBAL, check_grant=False)
    chain = scope_paths.chain(place.path)
    paths = _stored_chain(call.tx, place)
    now = call.tx.now()
    labels = Labels(request.kinds, request.tags)
    recall = ChainRecall(list(paths), call.visible_scope_ids, labels, now)

    if request.query.strip():
        routing = "search"
        matches = _first_tier_with_hits(call, recall, request.query)
        candidates = len(matches.scores)
        memory_ids = list(matches.scores)[: request.limit]
        memories = by_kind.load_in_order(call.tx, memory_ids)
    else:
        routing = "tag_scope_walk" if request.tags else "scope_resolve"
        matches = _Matches(tier=None, query="", scores={})
        candidates = recall.count(call.tx)
        memories = recall.first(call.tx, request.limit)
    if request.max_tokens is not None:
        memories = _within_budget(memories, request.max_tokens)

    count_by_path = Counter(paths[memory.scope_id] for memory in memories)
    scope_hits = [
        Bucket(bucket=path, count=count_by_path[path]) for path in chain if path in count_by_path
    ]
    header = RecallHeader(
        query=request.query if matches.tier else None,
        routing=routing,
        tier=matches.tier,
        candidates=candidates,
        returned=len(memories),
        scope_chain=chain,
        scope_hits=scope_hits,
        kinds_histogram=entries.kinds_histogram(memories),
        tags_histogram=entries.tags_histogram(memories),
        tokens=sum(entries.estimate_tokens(memory) for memory in memories),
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
        # The inferred repo has no scope yet. Skip its path, which a repo of the same name may hold.
        chain = chain[1:]
    scopes = sorted(by_path.at_paths(tx, chain), key=lambda scope: chain.index(scope.path))
    return {scope.id: scope.path for scope in scopes}


def _first_tier_with_hits(call: Call, recall: ChainRecall, query: str) -> _Matches:
    """Try the exact query and then looser ones, until one has a match."""
    for tier, tier_query in queries.tiers(query).items():
        scores = _keyword_scores(call, recall.scope_ids, tier_query)
        memory_ids = recall.order_matches(call.tx, scores)
        if memory_ids:
            ordered_scores = {memory_id: scores[memory_id] for memory_id in memory_ids}
            return _Matches(tier, tier_query, ordered_scores)
    return _Matches(tier="none", query="", scores={})


def _within_budget(memories: Sequence[Memory], max_tokens: int) -> list[Memory]:
    """Keep the first memories that fit. The very first is kept whatever its size."""
    kept: list[Memory] = []
    tokens = 0
    for memory in memories:
        tokens += entries.estimate_tokens(memory)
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
    next_cursor: Annotated[str | None, OMIT_IF_NONE]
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
    paths = selection.resolve_many(call, request.scope).paths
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
        tokens=sum(entries.estimate_tokens(memory) for memory in memories),
    )
    return Searched(header=header, entries=_rows(memories, paths, now, request.query, scores))


def _after_cursor(cursor: str, memory_ids: list[int], scores: Mapping[int, float]) -> list[int]:
    last_id, last_score = decode_cursor(cursor, "cx_search", _parse_position)
    # Any write changes every BM25 score a little, so go on after the last page's last entry.
    # Use its score only if that entry no longer matches.
    if last_id in memory_ids:
        return memory_ids[memory_ids.index(last_id) + 1 :]
    return [memory_id for memory_id in memory_ids if scores[memory_id] <= last_score]


def _parse_position(text: str) -> tuple[int, float]:
    memory_id, score = text.split()
    return int(memory_id), float(score)


def _keyword_scores(call: Call, scope_ids: Sequence[int], query: str) -> dict[int, float]:
    """Return the BM25 score of every memory that matches the query, by memory id."""
    # End the call's transaction, since the searcher opens its own.
    call.commit()
    return call.backend.searcher.every_match(scope_ids, queries.without_punctuation(query))


def _rows(
    memories: Sequence[Memory],
    paths: Mapping[int, str],
    now: datetime,
    query: str,
    scores: Mapping[int, float],
) -> list[EntryRow]:
    """Make the rows of a result. Their scores, if there are any, are scaled to the range 0 to 1."""
    rows = [entries.as_row(memory, paths[memory.scope_id], now, query) for memory in memories]
    if not scores or not memories:
        return rows
    row_scores = [scores[memory.id] for memory in memories]
    lowest = min(row_scores)
    spread = max(row_scores) - lowest
    for row, score in zip(rows, row_scores, strict=True):
        if spread == 0:
            row.score = 1.0
        else:
            row.score = round((score - lowest) / spread, _SCORE_DECIMALS)
    return rows
