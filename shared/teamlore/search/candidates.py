"""Choose the few hundred items of a catalog that are worth scoring in full."""

from typing import NamedTuple

import numpy as np

from teamlore.search import keyword, periods
from teamlore.search.arrays import Indexes, Mask, Scores, best_of, only_where
from teamlore.search.catalog import Catalog
from teamlore.search.query import Query
from teamlore.search.question import Question
from teamlore.search.relevance import Relevance
from teamlore.search.semantic import MIN_SIMILARITY

# An item that matches only `NOT x` scores 0, which `best_of` would drop.
_MIN_BOOLEAN_SCORE = 1e-6
# From 0 to 1: how near to a period that the query names an item must be, to be favoured.
_MIN_PERIOD_NEARNESS = 0.3
# Shorter queries are look-ups, which want the turn itself and not the one beside it.
_MIN_QUESTION_TERMS = 2
_MIN_QUESTION_WORDS = 4


class Candidates(NamedTuple):
    # The numbers of the items.
    items: Indexes
    # Whether a greater depth could find more by their words.
    has_more: bool


def choose_candidates(
    query: Query,
    question: Question,
    catalog: Catalog,
    allowed: Mask,
    relevance: Relevance,
    depth: int,
) -> Candidates:
    """Choose among the allowed items: the best `depth` by words, and the nearest by meaning.

    Smaller groups are added for the period, the speakers and each part of the question.
    """
    if query.syntax == "boolean":
        scores = relevance.words + relevance.meaning + _MIN_BOOLEAN_SCORE
        best = best_of(only_where(allowed, scores), depth)
        return Candidates(best, has_more=int(allowed.sum()) > depth)

    words = only_where(allowed, relevance.words)
    by_words = best_of(words, depth)
    by_meaning = np.flatnonzero(allowed & (relevance.similarity >= MIN_SIMILARITY))
    groups = [by_words, by_meaning]

    # Other signals can lift an item that is far down by its words alone.
    groups += _best_of_time_and_speaker(catalog, question, words, depth // 2)
    if len(query.sources) > 1:
        # Turns far outnumber the other sources, and must not crowd them out.
        groups.append(best_of(only_where(~catalog.is_turn, words), depth // 2))
    for part_scores in keyword.part_scores(catalog, relevance.terms, question.parts):
        groups.append(best_of(only_where(allowed, part_scores), depth // 4))

    items = np.concatenate(groups)
    if _wants_neighbours(query, question):
        items = np.concatenate([items, catalog.next_turn[items], catalog.previous_turn[items]])
    items = np.unique(items)
    allowed_items = items[allowed[items]]
    return Candidates(allowed_items, has_more=len(by_words) == depth)


def _best_of_time_and_speaker(
    catalog: Catalog, question: Question, words: Scores, count: int
) -> list[Indexes]:
    """Take the best by words from the time that the question names, and from its speakers."""
    if not (question.periods or question.speakers):
        return []
    matching = np.flatnonzero(words)
    # These masks are by position in `matching`.
    masks = []
    if question.periods:
        times = catalog.items["unix_time"][matching]
        masks.append(periods.nearness(times, question.periods) > _MIN_PERIOD_NEARNESS)
    if question.speakers:
        masks.append(catalog.is_by(matching, question.speakers))
    groups = []
    for mask in masks:
        best = best_of(only_where(mask, words[matching]), count)
        groups.append(matching[best])
    return groups


def _wants_neighbours(query: Query, question: Question) -> bool:
    """Say whether the answer may be in a turn beside the one that matches."""
    return (
        query.in_context
        and query.mode == "hybrid"
        and len(question.weights) >= _MIN_QUESTION_TERMS
        and len(question.text.split()) >= _MIN_QUESTION_WORDS
    )
