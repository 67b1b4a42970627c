"""The kinds of array that ranking works with, and a few operations on them."""

import numpy as np
from numpy.typing import NDArray

# Positions in another array.
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

# Too small to outweigh any real difference between two scores.
_TIE_BREAK = 1e-13


def best_of(scores: Scores, count: int) -> Indexes:
    """Return the positions of the `count` highest scores above zero, in no particular order."""
    positions = np.flatnonzero(scores > 0)
    if len(positions) <= count:
        return positions
    # Among equals the later positions are kept, which are the newer items.
    distinct_scores = scores[positions] + positions * _TIE_BREAK
    # `argpartition` moves the `count` highest to the end, without sorting.
    best = np.argpartition(distinct_scores, -count)[-count:]
    return positions[best]


def only_where(mask: Mask, scores: Scores) -> Scores:
    """Return the scores, with zero wherever the mask is false."""
    return np.where(mask, scores, 0.0)


def scale_of(scores: Scores) -> float:
    """Return the divisor that scales scores to at most 1: the highest, or 1 if all are zero."""
    top_score = float(scores.max(initial=0))
    if top_score == 0:
        return 1.0
    return top_score
