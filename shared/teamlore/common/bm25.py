"""The two factors of a BM25 score: IDF and term frequency."""

import math
from typing import Any

# Known as k1: how soon more occurrences of a term stop adding to the score.
_SATURATION = 1.2
# Known as b: how much a text's length counts against it.
_LENGTH_WEIGHT = 0.6


def idf(total: int, with_term: int) -> float:
    """Return the IDF of a term that occurs in `with_term` of `total` texts."""
    return math.log1p((max(total - with_term, 0) + 0.5) / (with_term + 0.5))


def term_frequency_factor(counts: Any, relative_lengths: Any) -> Any:
    """Return the term-frequency factor. The arguments are numbers or NumPy arrays.

    A relative length is a text's length divided by the mean length.
    """
    damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths
    return counts * (_SATURATION + 1) / (counts + _SATURATION * damping)
