"""Cut the part of a body that a query matches, and mark the matches «like this»."""

import re

from teamlore.common.text import one_line

_SNIPPET_CHARS = 200
# If the first match ends before this, the snippet starts where the body does.
_EARLY_MATCH_CHARS = 140
# Otherwise it starts about this far before the match.
_CHARS_BEFORE_A_MATCH = 50
_MAX_WORDS_MARKED = 64

# The parts of a query that are not search terms: `NOT cache`, `AND` and `OR`.
_OPERATOR_OR_EXCLUSION = re.compile(r"\bNOT \S+|\b(?:AND|OR)\b")
# A word, and the star that makes it a prefix.
_QUERY_WORD = re.compile(r"([^\W_]+)(\*?)")
# Unlike `\b`, these treat an underscore as a boundary, so `cache` matches in `warm_cache`.
_WORD_START = r"(?<![a-z0-9])"
_WORD_END = r"(?![a-z0-9])"
_REST_OF_A_WORD = r"[^\W_]*"


def snippet(body: str, query: str) -> str:
    pattern = _pattern_for(query)
    first_match = pattern.search(body) if pattern else None
    if pattern is None or first_match is None:
        return one_line(body, _SNIPPET_CHARS)
    start = _snippet_start(body, first_match)
    excerpt = one_line(body[start:], _SNIPPET_CHARS)
    marked = pattern.sub(r"«\g<0>»", excerpt)
    return f"…{marked}" if start else marked


def _pattern_for(query: str) -> re.Pattern[str] | None:
    """Compile a pattern that matches any word that the query asks for."""
    search_terms = _OPERATOR_OR_EXCLUSION.sub(" ", query)
    words = _QUERY_WORD.findall(search_terms)[:_MAX_WORDS_MARKED]
    if not words:
        return None
    alternatives = []
    for word, star in words:
        ending = _REST_OF_A_WORD if star else _WORD_END
        alternatives.append(word + ending)
    any_word = "|".join(alternatives)
    return re.compile(f"{_WORD_START}(?:{any_word})", re.IGNORECASE)


def _snippet_start(body: str, first_match: re.Match[str]) -> int:
    start = first_match.start() - _CHARS_BEFORE_A_MATCH
    if first_match.end() < _EARLY_MATCH_CHARS or start <= 0:
        return 0
    # Begin with a whole word, if one starts before the match.
    space = body.find(" ", start, first_match.start())
    return start if space == -1 else space + 1
