"""The one search, for every dialect and both databases."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from teamlore.db.base import utc_now
from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.search import embeddings, keyword, postings
from teamlore.search.boolean import BooleanQuery
from teamlore.search.catalog import Catalog, Catalogs
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Query
from teamlore.search.question import read_question
from teamlore.search.ranking import Ranking
from teamlore.search.semantic import SemanticIndex
from teamlore.search.signals import Mask

# How many are taken from each of the two indexes, whatever the limit, so that it changes no rank.
_DEPTH = 100
_GREATEST_DEPTH = 6_400

# Lists the ids of the memories in these scopes that no search may return.
HiddenMemories = Callable[[Tx, Sequence[int]], Sequence[int]]


class Searcher:
    def __init__(
        self, database: Database, semantic: SemanticIndex | None, hidden_memories: HiddenMemories
    ) -> None:
        self.database = database
        self.semantic = semantic
        self._hidden_memories = hidden_memories
        self._catalogs = Catalogs()

    def search(self, query: Query) -> list[Hit]:
        if query.mode == "semantic" and self.semantic is None:
            raise Unavailable(
                "Vectors are off: TEAMLORE_EMBEDDING_MODEL is none.", code="vectors_unavailable"
            )
        if not (query.scope_ids and query.sources and query.text.strip()):
            return []
        now = query.as_of or utc_now()
        with self.database.read() as tx:
            catalog = self._catalogs.current(tx, query.scope_ids, query.sources)
            if not catalog.size:
                return []
            allowed = _allowed(catalog, query.filters)
            if Source.MEMORY in query.sources:
                allowed[_memory_items(catalog, self._hidden_memories(tx, query.scope_ids))] = False
            question = read_question(query.text, catalog, now)
            if query.syntax == "boolean":
                parsed = BooleanQuery(tx, query.scope_ids, catalog, query.text)
                allowed &= parsed.matching
                question = replace(
                    question, topic=" ".join(parsed.words), weights=parsed.weights, parts=[]
                )
            if not allowed.any():
                return []
            progress = {}
            if self.semantic and query.mode != "keyword":
                progress = embeddings.progress(tx, self.semantic.model, query.scope_ids)
            wanted = {} if query.mode == "semantic" else question.weights
            found = postings.read(tx, query.scope_ids, wanted) if wanted else {}
        terms = keyword.match_terms(catalog, found, wanted)
        vector = None
        if self.semantic and progress and question.topic:
            with _optional_unless_semantic(query):
                vector = self.semantic.embed(question.topic, query.scope_ids[0], query.author)

        depth = _DEPTH
        while True:
            nearest = None
            if self.semantic and vector is not None:
                with _optional_unless_semantic(query):
                    nearest = self.semantic.nearest(
                        vector, query, catalog, allowed, progress, depth
                    )
            ranking = Ranking(query, question, catalog, allowed, terms, nearest)
            with self.database.read() as tx:
                hits = ranking.best(tx, depth, now)
            # Repeats, or the chunks of one long text, can fill the candidates.
            has_more = not ranking.is_exhausted or (nearest and nearest.has_more)
            if len(hits) == query.limit or not has_more or depth >= _GREATEST_DEPTH:
                return hits
            depth *= 4

    def every_match(self, scope_ids: Sequence[int], query: str) -> dict[int, float]:
        """By id, the BM25 of each memory that satisfies the query language, word for word."""
        if not scope_ids:
            return {}
        with self.database.read() as tx:
            catalog = self._catalogs.current(tx, scope_ids, [Source.MEMORY])
            if not catalog.size:
                return {}
            parsed = BooleanQuery(tx, scope_ids, catalog, query, stems=False)
            found = postings.read(tx, scope_ids, parsed.weights) if parsed.weights else {}
        scores = keyword.chunk_scores(catalog, keyword.match_terms(catalog, found, parsed.weights))
        best = np.zeros(catalog.size + 1)
        np.maximum.at(best, catalog.item_of, scores)
        items = np.flatnonzero(parsed.matching & _allowed(catalog, Filters()))
        return dict(
            zip(catalog.items["source_id"][items].tolist(), best[items].tolist(), strict=True)
        )


def _optional_unless_semantic(query: Query) -> contextlib.suppress:
    return contextlib.suppress(*[] if query.mode == "semantic" else [Unavailable])


def _memory_items(catalog: Catalog, memory_ids: Sequence[int]) -> Mask:
    is_memory: Mask = catalog.items["source"] == Source.MEMORY
    return is_memory & np.isin(catalog.items["source_id"], memory_ids)


def _allowed(catalog: Catalog, filters: Filters) -> Mask:
    items, allowed = catalog.items, np.ones(catalog.size + 1, bool)
    allowed[-1] = False
    if filters.session_ids is not None:
        allowed &= np.isin(items["session_id"], list(filters.session_ids))
    if filters.since:
        allowed &= items["unix_time"] >= int(filters.since.timestamp())
    if filters.until:
        allowed &= items["unix_time"] <= filters.until.timestamp()
    if filters.memory_ids is not None:
        chosen = np.isin(items["source_id"], list(filters.memory_ids))
        allowed &= chosen & (items["source"] == Source.MEMORY)
    if filters.turns_from:
        session_id, event_id = filters.turns_from
        is_wanted = (items["session_id"] == session_id) & (items["source_id"] >= event_id)
        allowed &= is_wanted | ~catalog.is_turn
    return allowed
