"""Measure how alike two short texts are: by their vectors, or else by their words."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from teamlore.common.tokens import query_terms
from teamlore.errors import Unavailable
from teamlore.providers.vectors import Vector
from teamlore.search.local_embedder import shared_embedder
from teamlore.settings import DEFAULT_EMBEDDING_MODEL, Settings

_CACHED_TEXTS = 20_000
# Texts whose words have a cosine of 0.4 are about as alike as those whose vectors have 0.7.
_WORD_SCALE_POWER = 0.39


class Likeness:
    """Gives a figure of up to 1 for two texts. About 0.7 means that they have the same subject."""

    def __init__(self, *, has_vectors: bool) -> None:
        self.has_vectors = has_vectors

    @classmethod
    def for_settings(cls, settings: Settings) -> "Likeness":
        """Use vectors only from the default model, which the weights and thresholds are for."""
        if settings.embedding_model != DEFAULT_EMBEDDING_MODEL:
            return cls(has_vectors=False)
        try:
            vector_of("")
        except Unavailable:
            return cls(has_vectors=False)
        return cls(has_vectors=True)

    def prepare(self, texts: Sequence[str]) -> None:
        """Embed texts now, so that comparing them later holds no lock for long."""
        if self.has_vectors:
            for text in texts:
                vector_of(text)

    def to_each(self, text: str, others: Sequence[str]) -> NDArray[np.float64]:
        if self.has_vectors and others:
            vectors = np.array([vector_of(other) for other in others])
            return np.asarray(vectors @ vector_of(text), dtype=np.float64)
        return np.array([shared_words(text, other) ** _WORD_SCALE_POWER for other in others])

    def to_nearest(self, text: str, others: Sequence[str]) -> float:
        return float(self.to_each(text, others).max(initial=0))


def shared_words(first: str, second: str) -> float:
    """Return the cosine of two texts' sets of stemmed words."""
    first_terms = terms_of(first)
    second_terms = terms_of(second)
    if not first_terms or not second_terms:
        return 0
    return len(first_terms & second_terms) / math.sqrt(len(first_terms) * len(second_terms))


@lru_cache(maxsize=_CACHED_TEXTS)
def terms_of(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))


@lru_cache(maxsize=_CACHED_TEXTS)
def vector_of(text: str) -> Vector:
    """Embed a text with the default model. It stays in memory, so there is nothing to erase."""
    (vector,) = shared_embedder(DEFAULT_EMBEDDING_MODEL).embed([text])
    return vector
