"""How many words two texts share, and which of many texts nearly repeat each other."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from teamlore.common.tokens import plain_words

Words = frozenset[str]
# An index key: one or two of a text's rarest words.
_Key = tuple[str, ...]

# These bound the work, so some pairs may be missed among long texts or many copies of one text.
_MAX_KEY_WORDS = 8
_MAX_CANDIDATES_PER_KEY = 32


def words_of(text: str) -> Words:
    """Collect the words of a text that are worth comparing."""
    return frozenset(word for word in plain_words(text) if _is_significant(word))


def _is_significant(word: str) -> bool:
    """Reject words of one or two ASCII letters. Short numbers and non-Latin words are kept."""
    is_latin_letters = word.isascii() and word.isalpha()
    return len(word) > 2 or not is_latin_letters


def overlap(first: Words, second: Words) -> float:
    """Give the share of all their words that two texts have in common (Jaccard's index)."""
    common = len(first & second)
    if not common:
        return 0
    return common / (len(first) + len(second) - common)


def near_pairs(texts: Sequence[Words], min_overlap: float) -> Iterator[tuple[int, int, float]]:
    """Find the pairs of texts whose overlap is `min_overlap` or more.

    It yields the earlier position, the later position and their overlap. Two such texts must share
    two of their rarest few words, so only those that do are compared.
    """
    frequency = Counter(itertools.chain.from_iterable(texts))
    positions_by_key: defaultdict[_Key, list[int]] = defaultdict(list)
    for position, words in enumerate(texts):
        candidates: set[int] = set()
        for key in _keys(words, frequency, min_overlap):
            candidates.update(positions_by_key[key][-_MAX_CANDIDATES_PER_KEY:])
            positions_by_key[key].append(position)
        for earlier in sorted(candidates):
            share = overlap(words, texts[earlier])
            if share >= min_overlap:
                yield earlier, position, share


def _keys(words: Words, frequency: Counter[str], min_overlap: float) -> list[_Key]:
    """List the pairs of rare words of which any near copy of this text must hold one."""
    # Subtract 1e-9 so that a float such as 7.000000000000001 is not rounded up to 8.
    words_to_share = math.ceil(min_overlap * len(words) - 1e-9)
    words_to_spare = len(words) - words_to_share
    by_rarity = sorted(words, key=lambda word: (frequency[word], word))
    # A near copy lacks at most `words_to_spare` of these, so it has at least two of them.
    rarest = by_rarity[: words_to_spare + 2]
    # A word that only this text holds can match no other.
    shared_words = [word for word in rarest if frequency[word] > 1]
    key_words = shared_words[:_MAX_KEY_WORDS]

    keys: list[_Key] = list(itertools.combinations(key_words, 2))
    if words_to_share < 2:
        # The text is so short that one shared word can be enough.
        keys += [(word,) for word in key_words]
    return keys
