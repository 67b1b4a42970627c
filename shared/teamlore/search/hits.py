"""Prepare hits for display: scale their scores, explain them, and drop near-duplicates."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from teamlore.common import tokens
from teamlore.search.query import Hit

# Log odds of 7 give a score of 0.5, and 7 + 3 give about 0.73.
_TYPICAL_LOG_ODDS = 7.0
_LOG_ODDS_SPREAD = 3.0
# `math.exp` overflows a little above this.
_MAX_EXPONENT = 700
# Scores of 0 and 1 have no log odds.
_MIN_SCORE = 1e-12

# A signal is given as a reason if it added this much to the log odds.
_NOTABLE_CONTRIBUTION = 0.4
_REASONS = {
    "answer": "answers a turn that matches",
    "neighbour": "is near a turn that matches",
    "conversation": "its conversation matches",
    "part": "answers one of the questions",
    "period": "is from the time asked about",
    "when": "says when",
    "speaker": "is by the person named",
    "trust": "is trusted memory",
    "importance": "is marked important",
}

# Two texts are near-duplicates if they have this share of their words in common.
_MIN_WORD_OVERLAP = 0.9
_WORD = re.compile(r"\w+")
# Two texts that differ in one of these say different things, however alike the rest is.
_DECISIVE_WORD = re.compile(
    r"""
    [^\W\d_]*+[\d_]\w*+             # a number or an identifier
    | no | not | never | without
    | t                             # what is left of "don't" when it is cut into words
    """,
    re.VERBOSE,
)


class _Kept(NamedTuple):
    hit: Hit
    words: frozenset[str]


def score_from_log_odds(log_odds: float) -> float:
    """Map a sum of signals to a score from 0 to 1, with a logistic curve."""
    exponent = (_TYPICAL_LOG_ODDS - log_odds) / _LOG_ODDS_SPREAD
    return 1 / (1 + math.exp(min(exponent, _MAX_EXPONENT)))


def log_odds_of(score: float) -> float:
    """Undo `score_from_log_odds`."""
    score = min(max(score, _MIN_SCORE), 1 - _MIN_SCORE)
    return _TYPICAL_LOG_ODDS + _LOG_ODDS_SPREAD * math.log(score / (1 - score))


def reasons(
    terms: list[str],
    similarity: float | None,
    contributions: Mapping[str, float],
    *,
    is_exact: bool,
) -> list[str]:
    """Say why a hit was found: how it matches, and then its notable signals, strongest first."""
    why = []
    if is_exact:
        why.append("holds the exact words")
    if terms:
        why.append(f"matches {', '.join(terms)}")
    if similarity:
        why.append(f"close in meaning ({similarity:.2f})")
    notable = [name for name in _REASONS if contributions.get(name, 0) >= _NOTABLE_CONTRIBUTION]
    notable.sort(key=lambda name: contributions[name], reverse=True)
    return why + [_REASONS[name] for name in notable]


def holds_literally(text: str, folded_query: str) -> bool:
    """Say whether a text has the words of the query, one after another."""
    folded_text = tokens.folded(text)
    if folded_query.isascii():
        return f" {folded_query} " in f" {folded_text} "
    # Some scripts put no spaces between words.
    return folded_query in folded_text


def without_repeats(hits: Iterable[Hit], limit: int) -> list[Hit]:
    """Take up to `limit` hits. A near-duplicate only adds to the earlier hit's `duplicates`."""
    kept: list[_Kept] = []
    for hit in hits:
        words = frozenset(_WORD.findall(hit.snippet.casefold()))
        if original := _find_original(hit, words, kept):
            original.duplicates += 1
        elif len(kept) < limit:
            kept.append(_Kept(hit, words))
        else:
            break
    return [hit for hit, _ in kept]


def _find_original(hit: Hit, words: frozenset[str], kept: list[_Kept]) -> Hit | None:
    """Find an earlier hit of the same type and scope that says the same."""
    for earlier, earlier_words in kept:
        is_comparable = earlier.source is hit.source and earlier.scope_id == hit.scope_id
        if is_comparable and _say_the_same(words, earlier_words):
            return earlier
    return None


def _say_the_same(words: frozenset[str], other_words: frozenset[str]) -> bool:
    longer = max(len(words), len(other_words))
    shorter = min(len(words), len(other_words))
    if longer == 0 or shorter < _MIN_WORD_OVERLAP * longer:
        return False
    differing = words ^ other_words
    if len(differing) > (1 - _MIN_WORD_OVERLAP) * longer:
        return False
    return not any(_DECISIVE_WORD.fullmatch(word) for word in differing)
