"""Seeded filler whose word frequencies fall off as those of real text do."""

import itertools
import random

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_VOCABULARY = 30_000


class Prose:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._words = [
            "".join(self._random.choices(_SYLLABLES, k=self._random.randint(1, 4)))
            for _ in range(_VOCABULARY)
        ]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def sentences(self, count: int) -> str:
        return " ".join(
            " ".join(self._random.choices(self._words, cum_weights=self._weights, k=12)) + "."
            for _ in range(count)
        )
