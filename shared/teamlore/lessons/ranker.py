"""Score paragraphs by how likely each is to state a lesson.

There are two logistic regressions, which `benchmarks/lessons/train.py` writes to `weights.json`.
The first reads a paragraph's words and its place. The second also reads its vector, which is far
slower to get, so it sees only the paragraphs that the first finds promising.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from teamlore.lessons.features import Features, features_of, features_of_text
from teamlore.lessons.likeness import Likeness, vector_of
from teamlore.lessons.paragraphs import Paragraph, Voice

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

# In log-odds. About half of all paragraphs lie below it, and hardly any lesson.
_PROMISING = -3.2
# An agent explains one thing many times over. A paragraph that is more alike to a better one than
# this loses some log-odds for each unit of the excess.
_REPEAT_LIKENESS = 0.5
_REPEAT_PENALTY = 3
# A long reply seldom holds many lessons, so a paragraph also loses for the better ones beside it.
_SAME_TURN_PENALTY = 0.5


class Regression(BaseModel):
    bias: float
    features: Features
    # Empty in the regression that reads no vector.
    vector: list[float] = []

    def log_odds(self, features: Features, text: str) -> float:
        total = self.bias
        for name, value in features.items():
            total += self.features.get(name, 0) * value
        if self.vector:
            total += float(np.dot(vector_of(text), self.vector))
        return total


class Weights(BaseModel):
    # Where the training data came from.
    credit: str
    without_vectors: Regression
    with_vectors: Regression


@cache
def weights() -> Weights:
    return Weights.model_validate_json(WEIGHTS_FILE.read_bytes())


def scores(paragraphs: Sequence[Paragraph], likeness: Likeness) -> list[float]:
    """Return a probability for each paragraph of one conversation."""
    log_odds = [_log_odds(paragraph, likeness) for paragraph in paragraphs]

    better_texts: list[str] = []
    better_in_turn: Counter[int] = Counter()
    for index in sorted(range(len(paragraphs)), key=lambda index: -log_odds[index]):
        if log_odds[index] < _PROMISING:
            break
        paragraph = paragraphs[index]
        excess = likeness.to_nearest(paragraph.text, better_texts) - _REPEAT_LIKENESS
        log_odds[index] -= _REPEAT_PENALTY * max(excess, 0)
        log_odds[index] -= _SAME_TURN_PENALTY * math.log1p(better_in_turn[paragraph.turn.seq])
        better_texts.append(paragraph.text)
        better_in_turn[paragraph.turn.seq] += 1
    return [1 / (1 + math.exp(-value)) for value in log_odds]


def log_odds_by_words(text: str, voice: Voice) -> float:
    """Judge a text with nothing around it. The result only serves to compare texts."""
    return weights().without_vectors.log_odds(features_of_text(text, voice), text)


def _log_odds(paragraph: Paragraph, likeness: Likeness) -> float:
    features = features_of(paragraph)
    by_words = weights().without_vectors.log_odds(features, paragraph.text)
    if by_words < _PROMISING or not likeness.has_vectors:
        return by_words
    return weights().with_vectors.log_odds(features, paragraph.text)
