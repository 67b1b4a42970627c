"""How many words two texts share, and which of many texts nearly repeat each other."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from teamlore.common.tokens import plain_words

Words = frozenset[str]
# Past these the search is no longer exact: for long texts, and for very many copies of one.
_MOST_KEY_WORDS = 8
_MOST_PER_KEY = 32


def words_of(text: str) -> Words:
    """A short word says little, unless it is a number or of a script with short words."""
    return frozenset(
        word
        for word in plain_words(text)
        if len(word) > 2 or not (word.isascii() and word.isalpha())
    )


def overlap(one: Words, other: Words) -> float:
    """Jaccard's index."""
    common = len(one & other)
    return common / (len(one) + len(other) - common) if common else 0


def near_pairs(texts: Sequence[Words], least: float) -> Iterator[tuple[int, int, float]]:
    """Each earlier and later position whose overlap is `least` or more, with that overlap.

    Two such texts must share two of their rarest few words, so only those that do are compared.
    """
    frequency = Counter(itertools.chain.from_iterable(texts))
    holders: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, words in enumerate(texts):
        rivals: set[int] = set()
        for key in _keys(words, frequency, least):
            rivals.update(holders[key][-_MOST_PER_KEY:])
            holders[key].append(position)
        for rival in sorted(rivals):
            if (shared := overlap(words, texts[rival])) >= least:
                yield rival, position, shared


def _keys(words: Words, frequency: Counter[str], least: float) -> list[tuple[str, ...]]:
    needed = math.ceil(least * len(words) - 1e-9)
    rarest = sorted((frequency[word], word) for word in words)[: len(words) - needed + 2]
    shared = [word for count, word in rarest if count > 1][:_MOST_KEY_WORDS]
    singles = [(word,) for word in shared] if needed < 2 else []
    return [*singles, *itertools.combinations(shared, 2)]
