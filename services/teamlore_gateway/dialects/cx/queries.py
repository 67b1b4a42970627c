"""Translate a Context Matters query into teamlore's query language."""

import re

_OPERATORS = ("AND", "OR", "NOT")
_WORD = re.compile(r"[^\W_]+")
# `NOT cache`, `NOT "warm cache"` or `NOT (cache OR queue)`.
_EXCLUSION = re.compile(r'\bNOT (?:"[^"]*"|\([^)]*\)|\S+)')
_PHRASE_OR_PUNCTUATION = re.compile(r'(?P<phrase>"[^"]*")|[-./:_,]')
_SHORTEST_PREFIX = 3
_MOST_ALTERNATIVES = 8


def words_of(query: str) -> list[str]:
    return [word for word in _WORD.findall(query) if word not in _OPERATORS]


def without_punctuation(query: str) -> str:
    """Replace punctuation outside quotes, so that `a-b` asks for both words and not the phrase."""
    return _PHRASE_OR_PUNCTUATION.sub(lambda match: match["phrase"] or " ", query)


def tiers(query: str) -> dict[str, str]:
    """Give ever looser readings of a query, by the original's names for them.

    A query with no word has none.
    """
    words = words_of(_EXCLUSION.sub(" ", query))
    if not words:
        return {}
    prefixes = [f"{word}*" if len(word) >= _SHORTEST_PREFIX else word for word in words]
    distinct_words = list(dict.fromkeys(word.lower() for word in words))
    alternatives = distinct_words[:_MOST_ALTERNATIVES]
    # A looser reading must not bring back what NOT ruled out.
    exclusions = " ".join(_EXCLUSION.findall(query))
    return {
        "exact": query,
        "prefix": f"({' '.join(prefixes)}) {exclusions}",
        "split_or": f"({' OR '.join(alternatives)}) {exclusions}",
    }
