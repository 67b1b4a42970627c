"""Turn the best-scored items into hits: read their text, collapse repeats, and say why."""

import math
import re
from collections.abc import Iterable, Mapping

from teamlore.common import tokens
from teamlore.search.query import Hit

_SAME_SHARE = 0.9
_WORD = re.compile(r"\w+")
# Two texts that differ in one of these say different things, however alike the rest is.
_DECISIVE = re.compile(r"\w*[\d_]\w*|not?|never|t|without")
_TYPICAL_SCORE, _SPREAD = 7.0, 3.0
_NOTABLE = 0.4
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


def as_share(log_odds: float) -> float:
    return 1 / (1 + math.exp(min((_TYPICAL_SCORE - log_odds) / _SPREAD, 700)))


def reasons(
    terms: list[str], similarity: float | None, contributions: Mapping[str, float]
) -> list[str]:
    why = [f"matches {', '.join(terms)}"] if terms else []
    if similarity:
        why.append(f"close in meaning ({similarity:.2f})")
    notable = (name for name in _REASONS if contributions.get(name, 0) >= _NOTABLE)
    return why + [_REASONS[name] for name in sorted(notable, key=lambda name: -contributions[name])]


def holds_literally(text: str, folded_query: str) -> bool:
    found = tokens.folded(text)
    return f" {folded_query} " in f" {found} " if folded_query.isascii() else folded_query in found


def collapsed(hits: Iterable[Hit], limit: int) -> list[Hit]:
    """Of near-duplicates of one type and scope, the best stays."""
    kept: list[tuple[Hit, frozenset[str]]] = []
    for hit in hits:
        words = frozenset(_WORD.findall(hit.snippet.casefold()))
        for earlier, known in kept:
            is_alike = (earlier.source, earlier.scope_id) == (hit.source, hit.scope_id)
            if is_alike and _say_the_same(words, known):
                earlier.duplicates += 1
                break
        else:
            if len(kept) == limit:
                break
            kept.append((hit, words))
    return [hit for hit, _ in kept]


def _say_the_same(one: frozenset[str], other: frozenset[str]) -> bool:
    size = max(len(one), len(other))
    if min(len(one), len(other)) < _SAME_SHARE * size or not size:
        return False
    differing = one ^ other
    return len(differing) <= (1 - _SAME_SHARE) * size and not any(
        map(_DECISIVE.fullmatch, differing)
    )
