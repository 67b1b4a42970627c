"""Seeded filler whose word frequencies fall off as those of real text do."""

import itertools
import random

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_VOCABULARY = 30_000
_MOST_SYLLABLES = 4
_SENTENCE_WORDS = 12


class Prose:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._words = [self._make_word() for _ in range(_VOCABULARY)]
        # Zipf's law: the nth commonest word is used 1/n as often as the first.
        weights = [1 / rank for rank in range(1, _VOCABULARY + 1)]
        self._cumulative_weights = list(itertools.accumulate(weights))

    def sentences(self, count: int) -> str:
        return " ".join(self._make_sentence() for _ in range(count))

    def _make_word(self) -> str:
        syllable_count = self._random.randint(1, _MOST_SYLLABLES)
        return "".join(self._random.choices(_SYLLABLES, k=syllable_count))

    def _make_sentence(self) -> str:
        words = self._random.choices(
            self._words, cum_weights=self._cumulative_weights, k=_SENTENCE_WORDS
        )
        return " ".join(words) + "."
