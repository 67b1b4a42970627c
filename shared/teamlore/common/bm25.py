"""The two halves of BM25, for numbers or for arrays of them."""

import math
from typing import Any

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.6


def rarity(total: int, holding: int) -> float:
    return math.log1p((max(total - holding, 0) + 0.5) / (holding + 0.5))


def saturated(counts: Any, relative_lengths: Any) -> Any:
    damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths
    return counts * (_SATURATION + 1) / (counts + _SATURATION * damping)
