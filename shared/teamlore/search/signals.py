"""The ranking signals of each candidate hit. Its score is their weighted sum.

An array "by candidate" holds one value for each of the candidate items, in their order.
"""

import math

import numpy as np

from teamlore.search import keyword, periods
from teamlore.search.arrays import Indexes, Mask, Scores, only_where, scale_of
from teamlore.search.catalog import Catalog
from teamlore.search.models import Standing, Trait
from teamlore.search.question import Question
from teamlore.search.relevance import Relevance

# In log odds of being what was asked for. docs/search.md says where they come from.
WEIGHTS = {
    "words": 2.0,
    "meaning": 3.0,
    "context": 2.5,
    "answer": 2.0,
    "neighbour": 1.0,
    "conversation": 2.5,
    "part": 1.0,
    "period": 4.0,
    "when": 2.0,
    "speaker": 2.5,
    "asker": 2.5,
    "substance": 1.0,
    "trust": 1.0,
    "importance": 0.1,
}
# These describe the turns around an item, so only a turn lists them among its reasons.
SIGNALS_OF_TURNS = ("answer", "neighbour", "conversation")

_TRUST = {Standing.PROPOSED: -0.5, Standing.ASSERTED: 0.5, Standing.REVIEWED: 1.0}
_MACHINES = (Standing.ASSISTANT, Standing.TOOL)
# The same as arrays, indexed by `Standing`.
_TRUST_BY_STANDING = np.array([_TRUST.get(standing, 0.0) for standing in Standing])
_IS_MACHINE_BY_STANDING = np.array([standing in _MACHINES for standing in Standing])

# Past this many terms, more length says nothing about substance.
_FULL_SUBSTANCE_TERMS = 50
_MAX_IMPORTANCE = 10


class Signals:
    """Computes the signals of one search. Each signal's method returns an array by candidate.

    A memory or checkpoint has no turns around it, and would always lose to turns on the context
    signals. So for those signals it is scored by its own match instead.
    """

    def __init__(
        self,
        catalog: Catalog,
        question: Question,
        relevance: Relevance,
        items: Indexes,
        *,
        in_context: bool,
    ) -> None:
        self._catalog = catalog
        self._question = question
        self._relevance = relevance

        # By candidate: its number in the catalog, its record, and whether it counts as a turn.
        self._items = items
        self._records = catalog.items.take(items)
        self._is_turn: Mask = catalog.is_turn[items] if in_context else np.zeros(len(items), bool)
        # By candidate: the numbers of the two turns on either side, or `no_item`.
        self._before = np.where(self._is_turn, catalog.previous_turn[items], catalog.no_item)
        self._after = np.where(self._is_turn, catalog.next_turn[items], catalog.no_item)
        self._two_before = catalog.previous_turn[self._before]
        self._two_after = catalog.next_turn[self._after]

        # From 0 to 1. It lowers the keyword signals if even the best match has few of the terms.
        self._keyword_confidence = math.sqrt(_best_match_coverage(catalog, question, relevance))
        # The BM25 that counts as 1.
        self._full_bm25 = scale_of(relevance.words) / self._keyword_confidence

    def contributions(self) -> dict[str, Scores]:
        """Return what each signal adds to the score, by its name."""
        signals = {
            "words": self._words(),
            "meaning": self._relevance.meaning[self._items],
            "context": self._context(),
            "answer": self._answer(),
            "neighbour": self._neighbour(),
            "conversation": self._conversation(),
            "part": self._part(),
            "period": periods.nearness(self._records["unix_time"], self._question.periods),
            "when": self._when(),
            "speaker": self._catalog.is_by(self._items, self._question.speakers).astype(float),
            "asker": self._asker(),
            "substance": self._substance(),
            "trust": _TRUST_BY_STANDING[self._records["standing"]],
            "importance": self._importance(),
        }
        return {name: WEIGHTS[name] * values for name, values in signals.items()}

    def _words(self) -> Scores:
        return self._relevance.words[self._items] / self._full_bm25

    def _context(self) -> Scores:
        """Measure the IDF-weighted share of the terms that are in the item or within two turns."""
        terms = self._relevance.terms
        # By item: a bit for each of the question's terms that it holds.
        term_bits = np.zeros(self._catalog.item_slots, np.int64)
        for bit, match in enumerate(terms):
            term_bits[self._catalog.item_of_chunk[match.chunks]] |= 1 << bit

        window = (self._two_before, self._before, self._items, self._after, self._two_after)
        bits_nearby = np.bitwise_or.reduce([term_bits[items] for items in window])
        # A row for each candidate and a column for each term: 1 if the term is nearby, else 0.
        is_nearby = (bits_nearby[:, np.newaxis] >> np.arange(len(terms))) & 1
        idfs = np.array([match.weighted_idf for match in terms], float)
        covered: Scores = is_nearby @ idfs
        return self._keyword_confidence * (covered / scale_of(covered))

    def _answer(self) -> Scores:
        """Measure how well the turn before it matches, if that turn asks something."""
        follows_a_question = self._has_trait(self._before, Trait.ASKS)
        of_turns = only_where(follows_a_question, self._match_of(self._before))
        return np.where(self._is_turn, of_turns, self._match_of(self._items) / 2)

    def _neighbour(self) -> Scores:
        """Measure how well the reply to it matches, or the same speaker's turn before it."""
        of_turns = np.maximum(self._match_of(self._after), self._match_of(self._two_before))
        return np.where(self._is_turn, of_turns, self._match_of(self._items) / 2)

    def _conversation(self) -> Scores:
        """Measure how well its whole session matches."""
        threads = self._catalog.thread_of_item[self._items]
        scores = keyword.thread_scores(self._catalog, self._relevance.terms, threads)
        of_turns = self._keyword_confidence * scores / scale_of(scores[self._is_turn])
        return np.where(self._is_turn, of_turns, self._words())

    def _part(self) -> Scores:
        """Measure how much better the item matches one part of the question than the whole.

        In a query with several questions, this lets the best answer to each rank equally high.
        """
        best = np.zeros(len(self._items))
        parts = self._question.parts
        for scores in keyword.part_scores(self._catalog, self._relevance.terms, parts):
            best = np.maximum(best, scores[self._items] / scale_of(scores))
        return np.maximum(best - self._words(), 0)

    def _when(self) -> Scores:
        """Give 1 to a text that tells a time, if the question asks when."""
        if not self._question.asks_when:
            return np.zeros(len(self._items))
        return np.where(self._has_trait(self._items, Trait.TELLS_TIME), 1.0, 0.0)

    def _asker(self) -> Scores:
        """Give -1 to what an assistant or a tool wrote, if the question is about the asker."""
        if not self._question.is_about_the_asker:
            return np.zeros(len(self._items))
        return np.where(_IS_MACHINE_BY_STANDING[self._records["standing"]], -1.0, 0.0)

    def _substance(self) -> Scores:
        """Penalise short turns: 0 at `_FULL_SUBSTANCE_TERMS`, and more negative the shorter."""
        length = np.clip(self._catalog.item_length[self._items], 1, _FULL_SUBSTANCE_TERMS)
        return only_where(self._is_turn, np.log(length / _FULL_SUBSTANCE_TERMS))

    def _importance(self) -> Scores:
        importance: Scores = self._records["importance"].astype(float)
        return np.clip(importance, -_MAX_IMPORTANCE, _MAX_IMPORTANCE)

    def _match_of(self, items: Indexes) -> Scores:
        """Return, from 0 to 1, the mean of how these items match by words and by meaning."""
        by_words = self._relevance.words[items] / self._full_bm25
        return (by_words + self._relevance.meaning[items]) / 2

    def _has_trait(self, items: Indexes, trait: Trait) -> Mask:
        return (self._catalog.item_traits[items] & trait) > 0


def _best_match_coverage(catalog: Catalog, question: Question, relevance: Relevance) -> float:
    """Return the share of the question's terms that its best match by words holds, by weight."""
    best_item = relevance.words.argmax()
    weight_held = sum(
        question.weights[match.term]
        for match in relevance.terms
        if best_item in catalog.item_of_chunk[match.chunks]
    )
    # If no word matches at all, the search is by meaning alone, and nothing is scaled down.
    if not weight_held:
        return 1.0
    return weight_held / sum(question.weights.values())
