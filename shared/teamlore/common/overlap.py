"""How many words two texts share, and which of many texts nearly repeat each other."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from teamlore.common.tokens import plain_words

Words = frozenset[str]
# One word, or two, under which a text is filed.
_Key = tuple[str, ...]

# Past these the search is no longer exact: for long texts, and for very many copies of one.
_MOST_KEY_WORDS = 8
_MOST_PER_KEY = 32


def words_of(text: str) -> Words:
    """Collect the words of a text that are worth comparing."""
    return frozenset(word for word in plain_words(text) if _says_something(word))


def _says_something(word: str) -> bool:
    """A short word says little, unless it is a number or of a script with short words."""
    is_latin_letters = word.isascii() and word.isalpha()
    return len(word) > 2 or not is_latin_letters


def overlap(first: Words, second: Words) -> float:
    """Give the share of all their words that two texts have in common (Jaccard's index)."""
    common = len(first & second)
    if not common:
        return 0
    return common / (len(first) + len(second) - common)


def near_pairs(texts: Sequence[Words], least: float) -> Iterator[tuple[int, int, float]]:
    """Find the pairs of texts whose overlap is `least` or more.

    It yields the earlier position, the later position and their overlap. Two such texts must share
    two of their rarest few words, so only those that do are compared.
    """
    frequency = Counter(itertools.chain.from_iterable(texts))
    positions_by_key: defaultdict[_Key, list[int]] = defaultdict(list)
    for position, words in enumerate(texts):
        candidates: set[int] = set()
        for key in _keys(words, frequency, least):
            candidates.update(positions_by_key[key][-_MOST_PER_KEY:])
            positions_by_key[key].append(position)
        for earlier in sorted(candidates):
            share = overlap(words, texts[earlier])
            if share >= least:
                yield earlier, position, share


def _keys(words: Words, frequency: Counter[str], least: float) -> list[_Key]:
    """List the pairs of rare words of which any near copy of this text must hold one."""
    # The margin keeps a rounding error from asking for one word too many.
    words_to_share = math.ceil(least * len(words) - 1e-9)
    words_to_spare = len(words) - words_to_share
    by_rarity = sorted(words, key=lambda word: (frequency[word], word))
    rarest = by_rarity[: words_to_spare + 2]
    # A word that only this text holds can match no other.
    key_words = [word for word in rarest if frequency[word] > 1][:_MOST_KEY_WORDS]

    keys: list[_Key] = list(itertools.combinations(key_words, 2))
    if words_to_share < 2:
        keys += [(word,) for word in key_words]
    return keys
