"""Recall and search."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Select, case, func, select

from teamlore.access.principal import Capability
from teamlore.common import scope_paths
from teamlore.common.memory_kinds import KINDS, MemoryKind
from teamlore.db.database import Tx, in_batches
from teamlore.errors import InvalidRequest
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, Names, Query, SnakeCase
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.entries import TOOLS, Json, present
from teamlore_gateway.dialects.cx.selection import Selector
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import operation

Limit = Annotated[int, AfterValidator(lambda limit: min(max(limit, 1), 200))]
_OPERATORS = ("AND", "OR", "NOT")
_DEFAULTED = "No scope was given, so this is `global` alone. cwd_inferred names this repo."
# Each is better the lower it is.
_PRIORITY = (
    case({kind: place for place, kind in enumerate(KINDS)}, value=entries.KIND),
    case({"high": 0, "low": 2}, value=Memory.details["confidence"].as_string(), else_=1),
    -Memory.importance,
)


class Filtered(SnakeCase):
    kinds: list[MemoryKind] | None = None
    tags: Names | None = Field(None, description="Any one of them.")
    limit: Limit = 20


class Recall(Filtered):
    query: Query = ""
    scope: Selector | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None


@operation(Capability.READ, TOOLS)
def cx_recall(call: Call, request: Recall) -> Json:
    """Call when you get a task: the entries of one scope and its ancestors, feedback and decisions
    first. Query with 1 to 3 keywords, or not at all. Gives snippets; cx_get has the bodies."""
    place = selection.one(call, request.scope or selection.GLOBAL, must_reach=bool(request.scope))
    chain, now = scope_paths.chain(place.path), call.tx.now()
    scopes = dict(call.tx.execute(select(Scope.id, Scope.path).where(Scope.path.in_(chain))).all())
    if place.resolution and place.scope is None:
        # Another repo of the same name may be at that path.
        scopes = {id_: path for id_, path in scopes.items() if path != place.path}
    wanted = select(Memory).where(
        Memory.scope_id.in_(scopes),
        Memory.status == ACTIVE,
        # As in a briefing, reviewed memory from above needs no grant.
        Memory.scope_id.in_(call.reach) | (Memory.trust == Trust.REVIEWED),
        visibility.recallable(now),
        *entries.labelled(request.kinds, request.tags),
    )
    nearness = case(
        {0: 0} | {id_: chain.index(path) for id_, path in scopes.items()}, value=Memory.scope_id
    )
    order, scores, tier, query = (*_PRIORITY, nearness), dict[int, float](), None, ""
    if request.query.strip():
        tier, query, scores = _first_tier_with_hits(call, request.query, scopes, wanted, order)
        total, found = len(scores), _loaded(call.tx, [*scores][: request.limit])
    else:
        total = call.tx.scalar(wanted.with_only_columns(func.count())) or 0
        newest = wanted.order_by(*order, Memory.updated_at.desc(), Memory.uuid.desc())
        found = list(call.tx.scalars(newest.limit(request.limit)))
    found = list(_within(found, request.max_tokens))
    rows = _rows(found, scopes, now, query, scores)
    hits = Counter(row["scope"] for row in rows)
    header = present(
        query=request.query if tier else None,
        routing="search" if tier else "tag_scope_walk" if request.tags else "scope_resolve",
        tier=tier,
        candidates=total,
        returned=len(rows),
        scope_chain=chain,
        scope_hits=[{"bucket": path, "count": hits[path]} for path in chain if hits[path]],
        **entries.histograms(rows),
        tokens=sum(map(entries.tokens_of, found)),
    )
    return {"header": header, "entries": rows, "advisories": [] if request.scope else [_DEFAULTED]}


class Search(Filtered):
    query: Query
    scope: Selector
    cursor: Name | None = None


@operation(Capability.READ, TOOLS)
def cx_search(call: Call, request: Search) -> Json:
    """Find entries by content when the scope is wide or unknown, best match first. Every word must
    match; "phrase", prefix*, AND, OR and NOT work. Gives snippets; cx_get has the bodies."""
    if not _words(request.query):
        raise InvalidRequest("The query has no word to search for.")
    scopes, _ = selection.many(call, request.scope)
    wanted = select(Memory).where(*entries.labelled(request.kinds, request.tags))
    scores = _matches(call, request.query, scopes, wanted, ())
    ids = list(scores)
    if request.cursor:
        last, score = decode_cursor(request.cursor, "cx_search", _position)
        # A write moves every score a little, so the last entry marks the place while it is there.
        ids = (
            ids[ids.index(last) + 1 :]
            if last in scores
            else [id_ for id_ in ids if scores[id_] <= score]
        )
    page, more = ids[: request.limit], ids[request.limit :]
    found = _loaded(call.tx, page)
    rows = _rows(found, scopes, call.tx.now(), request.query, scores)
    header = present(
        query=request.query,
        returned=len(rows),
        next_cursor=encode_cursor("cx_search", f"{page[-1]} {scores[page[-1]]}") if more else None,
        scope_hits=entries.histogram(row["scope"] for row in rows),
        **entries.histograms(rows),
        tokens=sum(map(entries.tokens_of, found)),
    )
    return {"header": header, "entries": rows}


def _position(text: str) -> tuple[int, float]:
    last, score = text.split()
    return int(last), float(score)


def _words(query: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", query) if word not in _OPERATORS]


def _first_tier_with_hits(
    call: Call,
    query: str,
    scopes: Iterable[int],
    wanted: Select[Memory],
    order: Sequence[ColumnElement[Any]],
) -> tuple[str, str, dict[int, float]]:
    # A looser reading must not bring back what NOT ruled out.
    ruled_out = re.findall(r'\bNOT (?:"[^"]*"|\([^)]*\)|\S+)', query)
    words = _words(re.sub("|".join(map(re.escape, ruled_out)), " ", query) if ruled_out else query)
    looser = {
        "prefix": " ".join(word + "*" * (len(word) >= 3) for word in words),
        "split_or": " OR ".join([*dict.fromkeys(map(str.lower, words))][:8]),
    }
    tiers = {"exact": query} | {
        name: f"({text}) {' '.join(ruled_out)}" for name, text in looser.items()
    }
    for tier, text in tiers.items() if words else ():
        if scores := _matches(call, text, scopes, wanted, order):
            return tier, text, scores
    return "none", "", {}


def _matches(
    call: Call,
    query: str,
    scopes: Iterable[int],
    wanted: Select[Memory],
    order: Sequence[ColumnElement[Any]],
) -> dict[int, float]:
    """BM25 by memory id: in the given order, then the best and the newest first."""
    call.commit()
    # Outside quotes, punctuation parts words, so `a-b` asks for both and not for the phrase.
    plain = re.sub(r'("[^"]*")|[-./:_,]', lambda found: found[1] or " ", query)
    scores = call.backend.searcher.every_match(list(scopes), plain)
    keys = wanted.with_only_columns(Memory.id, Memory.updated_at, *order)
    ranked: list[tuple[Any, ...]] = sorted(
        (*ranks, -scores[id_], -at.timestamp(), -id_ if order else id_, id_)
        for batch in in_batches(scores)
        for id_, at, *ranks in call.tx.execute(keys.where(Memory.id.in_(batch)))
    )
    return {each[-1]: scores[each[-1]] for each in ranked}


def _loaded(tx: Tx, ids: Sequence[int]) -> list[Memory]:
    found = {each.id: each for each in tx.scalars(select(Memory).where(Memory.id.in_(ids)))}
    return [found[id_] for id_ in ids if id_ in found]


def _within(found: Sequence[Memory], budget: int | None) -> Iterator[Memory]:
    used = 0
    for memory in found:
        if budget is not None and used and used + entries.tokens_of(memory) > budget:
            return
        used += entries.tokens_of(memory)
        yield memory


def _rows(
    found: Sequence[Memory],
    scopes: Mapping[int, str],
    now: datetime,
    query: str,
    scores: Mapping[int, float],
) -> list[Json]:
    rows = [entries.as_row(each, scopes[each.scope_id], now, query) for each in found]
    if own := [scores[each.id] for each in found if scores]:
        least, spread = min(own), max(own) - min(own)
        for row, score in zip(rows, own, strict=True):
            row["score"] = round((score - least) / spread, 4) if spread else 1.0
    return rows
