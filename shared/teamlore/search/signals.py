"""The evidence for each candidate hit. Its score is a weighted sum of these signals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teamlore.search import keyword, periods
from teamlore.search.catalog import Catalog, Indexes
from teamlore.search.keyword import Scores, TermMatch
from teamlore.search.models import Standing, Trait
from teamlore.search.question import Question

Mask = NDArray[np.bool_]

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
_TRUST = np.zeros(len(Standing))
_TRUST[[Standing.PROPOSED, Standing.ASSERTED, Standing.REVIEWED]] = -0.5, 0.5, 1
_IS_MACHINE = np.isin(range(len(Standing)), (Standing.ASSISTANT, Standing.TOOL))
# Past this many terms, more length says nothing about substance.
_AMPLE_TERMS = 50


@dataclass(frozen=True)
class Matched:
    """By item: how its best chunk matches by words, and by meaning."""

    terms: Sequence[TermMatch]
    words: Scores
    similarity: Scores
    # Similarity from 0, for the least that was found, to 1 for the best.
    meaning: Scores


def by_item(catalog: Catalog, chunk_scores: Scores) -> Scores:
    best, scoring = np.zeros(catalog.size + 1), np.flatnonzero(chunk_scores)
    np.maximum.at(best, catalog.item_of[scoring], chunk_scores[scoring])
    return best


def best_of(scores: Scores, count: int) -> Indexes:
    found = np.flatnonzero(scores > 0)
    # Among equals, the newer are kept.
    order = scores[found] + found * 1e-13
    return found if len(found) <= count else found[np.argpartition(order, -count)[-count:]]


def signals(
    catalog: Catalog, question: Question, matched: Matched, items: Indexes, *, in_context: bool
) -> dict[str, Scores]:
    facts, is_turn = catalog.items.take(items), catalog.is_turn[items] & in_context
    before, after = (
        np.where(is_turn, side[items], catalog.size) for side in (catalog.before, catalog.after)
    )
    # One stray word in common is a weak match, even if no text has more.
    sureness = math.sqrt(_best_share(catalog, question, matched))
    best_words = float(matched.words.max() or 1) / sureness

    def relevance(which: Indexes) -> Scores:
        return (matched.words[which] / best_words + matched.meaning[which]) / 2

    def or_own(of_turns: Scores, own: Scores | float) -> Scores:
        """What stands alone is its own context, so it does not lose to turns for having none."""
        return np.where(is_turn, of_turns, own)

    words, own = matched.words[items] / best_words, relevance(items)
    asked = (catalog.traits[before] & Trait.ASKS) > 0
    window = (catalog.before[before], before, items, after, catalog.after[after])
    threads = keyword.thread_scores(catalog, matched.terms, catalog.thread[items])
    is_named = catalog.is_by(items, question.speakers)
    is_machine = _IS_MACHINE[facts["standing"]]
    length = np.clip(catalog.length[items], 1, _AMPLE_TERMS)
    return {
        "words": words,
        "meaning": matched.meaning[items],
        "context": sureness * _coverage(catalog, matched.terms, window),
        "answer": or_own(relevance(before) * asked, own / 2),
        "neighbour": or_own(np.maximum(relevance(after), relevance(window[0])), own / 2),
        "conversation": or_own(sureness * threads / (threads[is_turn].max(initial=0) or 1), words),
        "part": np.maximum(_best_for_a_part(catalog, question, matched, items) - words, 0),
        "period": periods.nearness(facts["unix_time"], question.periods),
        "when": ((catalog.traits[items] & Trait.TELLS_TIME) > 0) * float(question.asks_when),
        "speaker": is_named.astype(float),
        "asker": is_machine * -float(question.is_about_the_asker),
        "substance": or_own(np.log(length / _AMPLE_TERMS), 0),
        "trust": _TRUST[facts["standing"]],
        "importance": np.clip(facts["importance"], -10, 10).astype(float),
    }


def _best_share(catalog: Catalog, question: Question, matched: Matched) -> float:
    """The share of the question's words that its best match by words has."""
    best = matched.words.argmax()
    held = (match.term for match in matched.terms if (catalog.item_of[match.chunks] == best).any())
    weights = question.weights
    return sum(weights[term] for term in held) / (sum(weights.values()) or 1) or 1


def _coverage(catalog: Catalog, terms: Sequence[TermMatch], window: Sequence[Indexes]) -> Scores:
    """How much of the question the turns around each item hold between them, by rarity."""
    present = np.zeros(catalog.size + 1, np.int64)
    for bit, match in enumerate(terms):
        present[catalog.item_of[match.chunks]] |= 1 << bit
    nearby = np.bitwise_or.reduce([present[each] for each in window])
    covered: Scores = ((nearby[:, None] >> np.arange(len(terms))) & 1) @ np.array(
        [match.rarity for match in terms], float
    )
    return covered / (float(covered.max(initial=0)) or 1)


def part_scores(catalog: Catalog, question: Question, terms: Sequence[TermMatch]) -> list[Scores]:
    return [
        by_item(catalog, keyword.chunk_scores(catalog, [m for m in terms if m.term in part]))
        for part in question.parts
    ]


def _best_for_a_part(
    catalog: Catalog, question: Question, matched: Matched, items: Indexes
) -> Scores:
    """The best answer to one of several questions counts as much as the best to another."""
    best = np.zeros(len(items))
    for scores in part_scores(catalog, question, matched.terms):
        best = np.maximum(best, scores[items] / (scores.max() or 1))
    return best
