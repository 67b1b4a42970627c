"""Score the candidates of one search, and read the best of them as hits."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from teamlore.common import tokens
from teamlore.db.database import Tx
from teamlore.search import hits, keyword
from teamlore.search.arrays import Indexes, Mask, Scores, scale_of
from teamlore.search.candidates import choose_candidates
from teamlore.search.catalog import Catalog
from teamlore.search.models import Source
from teamlore.search.periods import DAY_SECONDS
from teamlore.search.query import Hit, Query
from teamlore.search.question import Question
from teamlore.search.relevance import Relevance
from teamlore.search.signals import SIGNALS_OF_TURNS, Signals

# For a text that holds the query word for word. In log odds, like the signals' weights.
_EXACT_WEIGHT = 4.0
# How many texts are read beyond the limit, since repeats drop out and exact matches move up.
_SPARE_TEXTS = 10
# In `_terms_in`, the position of a chunk that was not asked about.
_NOT_WANTED = -1


class _CandidateWithText(NamedTuple):
    """A candidate whose text has been read."""

    # Its position in the arrays by candidate.
    position: int
    score: float
    text: str
    terms: list[str]
    is_exact: bool


class Ranking:
    """The candidates of one search at one depth, with their scores."""

    def __init__(
        self,
        query: Query,
        question: Question,
        catalog: Catalog,
        allowed: Mask,
        relevance: Relevance,
        depth: int,
        now: datetime,
    ) -> None:
        self._query = query
        self._question = question
        self._catalog = catalog
        self._relevance = relevance
        self._phrase = _exact_phrase(query)

        candidates = choose_candidates(query, question, catalog, allowed, relevance, depth)
        self.has_more = candidates.has_more
        # By candidate: its number in the catalog, what each signal adds, and its score in log odds.
        self._items = candidates.items
        signals = Signals(catalog, question, relevance, self._items, in_context=query.in_context)
        self._contributions = signals.contributions()
        self._scores: Scores = np.sum(list(self._contributions.values()), axis=0)
        if query.half_life_days:
            self._scores += self._decay(query.half_life_days, now)

    def read_hits(self, tx: Tx) -> list[Hit]:
        """Return the best hits without repeats, up to the query's limit."""
        return hits.without_repeats(self._hits_in_order(tx), self._query.limit)

    def _decay(self, half_life_days: float, now: datetime) -> Scores:
        """Halve each candidate's odds for every half-life of its age."""
        times = self._catalog.items["unix_time"][self._items]
        age_days: Scores = np.maximum(now.timestamp() - times, 0) / DAY_SECONDS
        return -math.log(2) * age_days / half_life_days

    def _hits_in_order(self, tx: Tx) -> Iterator[Hit]:
        """Yield hits, best first. Texts are read a page at a time, as they are needed."""
        # Highest score first, then newest first. `lexsort` sorts by its last key first.
        order = np.lexsort((-self._items, -self._scores))
        page_size = self._query.limit + _SPARE_TEXTS
        # An exact match on a later page must not have a higher score than the hits before it.
        ceiling = math.inf
        for start in range(0, len(order), page_size):
            for candidate in self._read_page(tx, order[start : start + page_size]):
                ceiling = min(ceiling, candidate.score)
                yield self._as_hit(candidate, ceiling)

    def _read_page(self, tx: Tx, positions: Indexes) -> list[_CandidateWithText]:
        """Read these candidates' texts, and sort them again now that exact matches are known."""
        chunks = self._best_chunks(self._items[positions])
        chunk_ids = self._catalog.chunk_ids[chunks].tolist()
        texts = keyword.chunk_texts(tx, chunk_ids)
        terms_by_chunk = self._terms_in(chunks)

        page = []
        for position, chunk_id, terms in zip(positions, chunk_ids, terms_by_chunk, strict=True):
            text = texts.get(chunk_id)
            if text is None:
                # It was removed after the catalog was read.
                continue
            score = float(self._scores[position])
            is_exact = self._is_exact(text, terms)
            if is_exact:
                score += _EXACT_WEIGHT
            page.append(_CandidateWithText(position, score, text, terms, is_exact))
        return sorted(page, key=lambda candidate: candidate.score, reverse=True)

    def _is_exact(self, text: str, terms: list[str]) -> bool:
        # Counting the terms is far quicker than folding the text.
        if not self._phrase or len(terms) != len(self._question.weights):
            return False
        return hits.holds_literally(text, self._phrase)

    def _best_chunks(self, items: Indexes) -> Indexes:
        """Return, for each of these items, the number of its chunk that matches best."""
        catalog = self._catalog
        is_wanted = np.zeros(catalog.item_slots, bool)
        is_wanted[items] = True
        chunks = catalog.chunks_of(is_wanted)
        if len(chunks) == len(items):
            # Each item has only one chunk.
            return catalog.first_chunk[items]

        by_words = self._relevance.chunk_words[chunks] / scale_of(self._relevance.words)
        merit = by_words + self._relevance.chunk_similarity[chunks]
        # Worst first, so each item's best is the last to be stored. Among equals the earlier wins.
        worst_first = chunks[np.lexsort((-chunks, merit))]
        best_chunk_of_item = {}
        for chunk in worst_first.tolist():
            best_chunk_of_item[catalog.item_of_chunk[chunk]] = chunk
        return np.array([best_chunk_of_item[item] for item in items])

    def _terms_in(self, chunks: Indexes) -> list[list[str]]:
        """List, for each of these chunks, the question's terms that it holds."""
        # By chunk: its position in `chunks`.
        position_of_chunk = np.full(len(self._catalog.chunks), _NOT_WANTED, np.int32)
        position_of_chunk[chunks] = np.arange(len(chunks))
        terms: list[list[str]] = [[] for _ in chunks]
        for match in self._relevance.terms:
            positions = position_of_chunk[match.chunks]
            for position in positions[positions != _NOT_WANTED].tolist():
                terms[position].append(match.term)
        return terms

    def _as_hit(self, candidate: _CandidateWithText, log_odds: float) -> Hit:
        item = self._items[candidate.position]
        record = self._catalog.items[item]
        source = Source(int(record["source"]))
        # A similarity or keyword score of 0 means "not found that way", which a hit shows as None.
        similarity = float(self._relevance.similarity[item]) or None
        contributions = {
            name: float(values[candidate.position])
            for name, values in self._contributions.items()
            if source is Source.EVIDENCE or name not in SIGNALS_OF_TURNS
        }
        why = hits.reasons(candidate.terms, similarity, contributions, is_exact=candidate.is_exact)
        return Hit(
            source=source,
            source_id=int(record["source_id"]),
            scope_id=int(record["scope_id"]),
            snippet=candidate.text,
            score=hits.score_from_log_odds(log_odds),
            keyword_score=float(self._relevance.words[item]) or None,
            similarity=similarity,
            why=why,
        )


def _exact_phrase(query: Query) -> str | None:
    """Return the folded words that an exact match holds. One term alone makes no phrase."""
    if query.mode == "semantic" or len(tokens.terms(query.text)) <= 1:
        return None
    return tokens.folded(query.text)
