"""The two halves of BM25, for numbers or for arrays of them."""

import math
from typing import Any

# Known as k1: how soon more occurrences of a term stop adding to the score.
_SATURATION = 1.2
# Known as b: how much a text's length counts against it.
_LENGTH_WEIGHT = 0.6


def rarity(total: int, holding: int) -> float:
    """Give the inverse document frequency of a term that `holding` of `total` texts hold."""
    return math.log1p((max(total - holding, 0) + 0.5) / (holding + 0.5))


def saturated(counts: Any, relative_lengths: Any) -> Any:
    """Weigh how often a term occurs in texts, whose lengths are relative to the mean."""
    damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths
    return counts * (_SATURATION + 1) / (counts + _SATURATION * damping)
