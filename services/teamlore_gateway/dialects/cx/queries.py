"""Translate a Context Matters query into teamlore's query language."""

import re

_OPERATORS = ("AND", "OR", "NOT")
# A run of letters or digits.
_WORD = re.compile(r"[^\W_]+")
# `NOT cache`, `NOT "warm cache"` or `NOT (cache OR queue)`.
_EXCLUSION = re.compile(r'\bNOT (?:"[^"]*"|\([^)]{0,1000}+\)|\S+)')
_PHRASE_OR_PUNCTUATION = re.compile(r'(?P<phrase>"[^"]*")|[-./:_,]')
_MIN_PREFIX_CHARS = 3
_MAX_ALTERNATIVES = 8


def words_of(query: str) -> list[str]:
    return [word for word in _WORD.findall(query) if word not in _OPERATORS]


def without_punctuation(query: str) -> str:
    """Replace punctuation outside quotes, so that `a-b` asks for both words and not the phrase."""
    # A quoted phrase is kept as it is. Any other match is punctuation, and becomes a space.
    return _PHRASE_OR_PUNCTUATION.sub(lambda match: match["phrase"] or " ", query)


def tiers(query: str) -> dict[str, str]:
    """Return the query and two looser versions of it, under Context Matters' names for them.

    `warm cache` becomes `(warm* cache*)`, and then `(warm OR cache)`. The result is empty if the
    query has no word.
    """
    words = words_of(_EXCLUSION.sub(" ", query))
    if not words:
        return {}
    prefixes = [f"{word}*" if len(word) >= _MIN_PREFIX_CHARS else word for word in words]
    distinct_words = list(dict.fromkeys(word.lower() for word in words))
    alternatives = distinct_words[:_MAX_ALTERNATIVES]
    # A looser version must not bring back what NOT ruled out.
    exclusions = " ".join(_EXCLUSION.findall(query))
    return {
        "exact": query,
        "prefix": f"({' '.join(prefixes)}) {exclusions}",
        "split_or": f"({' OR '.join(alternatives)}) {exclusions}",
    }
