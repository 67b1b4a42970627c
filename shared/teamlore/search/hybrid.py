"""Search by words and by meaning at once, on either database."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from teamlore.db.database import Database, Tx
from teamlore.errors import Forbidden, Unavailable
from teamlore.providers.vectors import Vector
from teamlore.search import embeddings, keyword
from teamlore.search.arrays import Mask
from teamlore.search.boolean import match_boolean
from teamlore.search.catalog import Catalog
from teamlore.search.catalog_cache import CatalogCache
from teamlore.search.embeddings import Progress
from teamlore.search.keyword import TermMatch
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Query
from teamlore.search.question import Question, read_question
from teamlore.search.ranking import Ranking
from teamlore.search.relevance import measure_relevance
from teamlore.search.semantic import Neighbours, SemanticIndex

# The depth is how many candidates each of the two indexes gives. It does not depend on the
# query's limit, so that changing the limit does not reorder the hits.
_FIRST_DEPTH = 100
_DEPTH_GROWTH = 4
_MAX_DEPTH = 6_400

# Lists the ids of the memories in these scopes that no search may return.
HiddenMemories = Callable[[Tx, Sequence[int]], Sequence[int]]


@dataclass(frozen=True)
class _RankingInputs:
    """What a search reads from SQL before it ranks."""

    catalog: Catalog
    question: Question
    # By item: whether it may be returned.
    allowed: Mask
    terms: list[TermMatch]
    # Empty if there are no vectors to search.
    embedded_through: Progress


class Searcher:
    """Runs a process's searches. It opens transactions itself, and holds none while it embeds."""

    def __init__(
        self, database: Database, semantic: SemanticIndex | None, hidden_memories: HiddenMemories
    ) -> None:
        self.database = database
        self.semantic = semantic
        self._hidden_memories = hidden_memories
        self._catalogs = CatalogCache()
        self.may_spend = True

    def without_spending(self) -> "Searcher":
        """Return a searcher that shares this one's indexes, and never calls a provider."""
        searcher = copy.copy(self)
        searcher.may_spend = False
        return searcher

    @property
    def can_embed(self) -> bool:
        """Whether there is a model that this searcher may embed a query with."""
        return self.semantic is not None and (self.may_spend or not self.semantic.is_paid)

    def search(self, query: Query) -> list[Hit]:
        """Return the best hits. If vectors are unavailable, a hybrid search goes by words alone."""
        if query.mode == "semantic" and self.semantic is None:
            raise Unavailable(
                "Vectors are off: TEAMLORE_EMBEDDING_MODEL is none.", code="vectors_unavailable"
            )
        if query.mode == "semantic" and not self.can_embed:
            raise Forbidden(
                "A search by meaning calls a provider here, and a token that only reads spends "
                "nothing. Search in the mode keyword or hybrid."
            )
        if not (query.scope_ids and query.sources and query.text.strip()):
            return []
        now = query.now()
        with self.database.read() as tx:
            prepared = self._prepare(tx, query, now)
        if prepared is None:
            return []
        vector = self._embed(query, prepared)

        # Repeats, or the chunks of one long text, can fill the candidates. Then look deeper.
        depth = _FIRST_DEPTH
        while True:
            nearest = self._nearest(vector, query, prepared, depth)
            relevance = measure_relevance(prepared.catalog, prepared.terms, nearest)
            ranking = Ranking(
                query, prepared.question, prepared.catalog, prepared.allowed, relevance, depth, now
            )
            with self.database.read() as tx:
                hits = ranking.read_hits(tx)
            has_more = ranking.has_more or (nearest is not None and nearest.has_more)
            if len(hits) == query.limit or not has_more or depth >= _MAX_DEPTH:
                return hits
            depth *= _DEPTH_GROWTH

    def every_match(self, scope_ids: Sequence[int], query: str) -> dict[int, float]:
        """Return, by id, the BM25 of each memory that satisfies a boolean query word for word."""
        if not scope_ids:
            return {}
        with self.database.read() as tx:
            catalog = self._catalogs.current(tx, scope_ids, [Source.MEMORY])
            if not catalog.item_count:
                return {}
            match = match_boolean(tx, scope_ids, catalog, query, stems=False)
            terms = keyword.match_terms(tx, scope_ids, catalog, match.weights)
        items = np.flatnonzero(match.items & _real_items(catalog))
        memory_ids = catalog.items["source_id"][items]
        scores = catalog.best_by_item(keyword.chunk_scores(catalog, terms))[items]
        return dict(zip(memory_ids.tolist(), scores.tolist(), strict=True))

    def searchable(self, tx: Tx, query: Query) -> tuple[Catalog, Mask]:
        """Return the catalog that a query searches, and say by item whether it may be a hit."""
        catalog = self._catalogs.current(tx, query.scope_ids, query.sources)
        allowed = _items_passing(catalog, query.filters)
        if catalog.item_count and Source.MEMORY in query.sources:
            allowed &= ~_memory_items(catalog, self._hidden_memories(tx, query.scope_ids))
        return catalog, allowed

    def _prepare(self, tx: Tx, query: Query, now: datetime) -> _RankingInputs | None:
        """Read all that ranking needs. Return None if there is nothing that could be a hit."""
        catalog, allowed = self.searchable(tx, query)
        if not catalog.item_count:
            return None

        question = read_question(query.text, catalog, now)
        if not query.prefers_the_asker:
            question = replace(question, is_about_the_asker=False)
        if query.syntax == "boolean":
            match = match_boolean(tx, query.scope_ids, catalog, query.text)
            allowed &= match.items
            topic = " ".join(match.words)
            question = replace(question, topic=topic, weights=match.weights, parts=[])
        if not allowed.any():
            return None

        embedded_through: Progress = {}
        if self.semantic and self.can_embed and query.mode != "keyword":
            embedded_through = embeddings.progress(tx, self.semantic.model, query.scope_ids)
        terms = []
        if query.mode != "semantic":
            terms = keyword.match_terms(tx, query.scope_ids, catalog, question.weights)
        return _RankingInputs(catalog, question, allowed, terms, embedded_through)

    def _embed(self, query: Query, prepared: _RankingInputs) -> Vector | None:
        topic = prepared.question.topic
        if not (self.semantic and prepared.embedded_through and topic):
            return None
        try:
            return self.semantic.embed(topic, query.scope_ids[0], query.author)
        except Unavailable:
            if query.mode == "semantic":
                raise
            return None

    def _nearest(
        self, vector: Vector | None, query: Query, prepared: _RankingInputs, depth: int
    ) -> Neighbours | None:
        if self.semantic is None or vector is None:
            return None
        try:
            return self.semantic.nearest(
                vector, query, prepared.catalog, prepared.allowed, prepared.embedded_through, depth
            )
        except Unavailable:
            if query.mode == "semantic":
                raise
            return None


def _real_items(catalog: Catalog) -> Mask:
    is_real = np.ones(catalog.item_slots, bool)
    is_real[catalog.no_item] = False
    return is_real


def _memory_items(catalog: Catalog, memory_ids: Sequence[int]) -> Mask:
    is_memory: Mask = catalog.items["source"] == Source.MEMORY
    return is_memory & np.isin(catalog.items["source_id"], memory_ids)


def _items_passing(catalog: Catalog, filters: Filters) -> Mask:
    """Say, by item, whether it passes the filters."""
    items = catalog.items
    passing = _real_items(catalog)
    if filters.session_ids is not None:
        passing &= np.isin(items["session_id"], list(filters.session_ids))
    if filters.since:
        passing &= items["unix_time"] >= int(filters.since.timestamp())
    if filters.until:
        passing &= items["unix_time"] <= filters.until.timestamp()
    if filters.memory_ids is not None:
        passing &= _memory_items(catalog, list(filters.memory_ids))
    if filters.turns_from:
        session_id, event_id = filters.turns_from
        is_wanted_turn = (items["session_id"] == session_id) & (items["source_id"] >= event_id)
        passing &= is_wanted_turn | ~catalog.is_turn
    return passing
