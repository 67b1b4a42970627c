"""Measure how closely a text bears on a question, by its own words and by those of its hits."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from teamlore.common import bm25, tokens
from teamlore.db.database import Tx
from teamlore.search import keyword, periods, postings
from teamlore.search.hits import log_odds_of
from teamlore.search.query import Hit

Terms = frozenset[str]

# A hit that is this far below the best, in log odds, counts 1/e as much.
_HIT_SPREAD = 3
# The words that the best hits have in common are often the answer's, which the question lacks.
_FEEDBACK_HITS = 10
_FEEDBACK_TERMS_LOOKED_UP = 60
_FEEDBACK_TERMS = 30
# In a tiny history every word seems common. So its IDFs are taken as if it were larger.
_PRIOR_CHUNKS = 1_000

# How well the best text may match by chance, as its share of the question's terms plus its
# similarity. That grows with the history: from 0.3 at ten chunks to 0.75 at 10,000.
_CHANCE_PER_DIGIT = 0.15
_MAX_CHANCE = 0.75
# The part of that which is due to the terms.
_CHANCE_BY_WORDS = 0.4
_SURE_SHARE_OF_TERMS = 0.7
_SURE_SIMILARITY = 0.55

# A capitalised word inside a sentence, such as a product's name.
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_TIME_TERMS = periods.TIME_TERMS.union(tokens.terms(" ".join(periods.MONTHS)))


class Topic:
    """What a question is about, given its hits. They are best first, and there is at least one."""

    def __init__(
        self,
        tx: Tx,
        scope_ids: Sequence[int],
        question: str,
        hits: Sequence[Hit],
        authors: Collection[str],
    ) -> None:
        self._best_log_odds = log_odds_of(hits[0].score)
        self.best_similarity = max(hit.similarity or 0 for hit in hits)
        self.asks_why = "why" in tokens.plain_words(question)

        asked = tokens.term_set(question)
        related = self._terms_of_best_hits(hits, asked)
        self._chunk_count = keyword.count_chunks(tx, scope_ids)
        counts = postings.count(tx, scope_ids, [*asked, *related])

        unknown = {term for term in asked if not counts[term]}
        # Who and when are in no text, and the search has dealt with them.
        circumstances = _TIME_TERMS.union(*map(tokens.term_set, authors))
        asked -= unknown & circumstances
        names = map(tokens.term_set, _NAME.findall(question))
        self._names_something_unknown = any(name <= unknown - circumstances for name in names)

        def rarity(term: str) -> float:
            return bm25.idf(self._chunk_count + _PRIOR_CHUNKS, counts[term])

        self._asked = {term: rarity(term) for term in asked}
        feedback = {term: weight * rarity(term) for term, weight in related.items()}
        self._feedback = _heaviest(feedback, _FEEDBACK_TERMS)

    def lag_of(self, hit: Hit) -> float:
        """Return how far a hit is behind the best: 0 for that one, and otherwise less."""
        return (log_odds_of(hit.score) - self._best_log_odds) / _HIT_SPREAD

    def weight_of(self, hit: Hit) -> float:
        """Return how much a hit counts, from 0 to 1."""
        return math.exp(self.lag_of(hit))

    def share_asked(self, terms: Terms) -> float:
        """Return the share of the question's terms that these hold, by rarity."""
        return _share(self._asked, terms)

    def share_of_feedback(self, terms: Terms) -> float:
        return _share(self._feedback, terms)

    def is_more_than_chance(self, best_share_asked: float) -> bool:
        """Say whether the best match is better than that of a question about something else."""
        digits = math.log10(self._chunk_count + 1)
        chance = min(_CHANCE_PER_DIGIT * (1 + digits), _MAX_CHANCE)
        if best_share_asked >= _SURE_SHARE_OF_TERMS or self.best_similarity >= _SURE_SIMILARITY:
            return True
        if self._names_something_unknown:
            return False
        if not self.best_similarity:
            return best_share_asked >= chance * _CHANCE_BY_WORDS
        return best_share_asked + self.best_similarity >= chance

    def _terms_of_best_hits(self, hits: Sequence[Hit], asked: Terms) -> dict[str, float]:
        weights: Counter[str] = Counter()
        for hit in hits[:_FEEDBACK_HITS]:
            weights.update(dict.fromkeys(tokens.term_set(hit.snippet) - asked, self.weight_of(hit)))
        return _heaviest(weights, _FEEDBACK_TERMS_LOOKED_UP)


def _heaviest(weights: Mapping[str, float], count: int) -> dict[str, float]:
    # Ties go by spelling, so that a question always gets the same answer.
    terms = sorted(weights, key=lambda term: (-weights[term], term))
    return {term: weights[term] for term in terms[:count]}


def _share(weights: Mapping[str, float], terms: Terms) -> float:
    if not weights:
        return 0
    return math.fsum(weights[term] for term in terms.intersection(weights)) / sum(weights.values())
