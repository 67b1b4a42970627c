"""Turn text into terms, the same way for both databases and for queries.

Stored postings depend on this. A change needs a migration that indexes everything again.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from teamlore.common import stems

# Scripts that put no spaces between words: Thai, Japanese, Chinese and Korean.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Accents, and the Indic scripts with their vowel signs, which `\w` does not match.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
# The end of `C++` or `C#`.
_LANGUAGE_SIGN = r"(?:\+\+(?![^\W\d])|#(?!\w))?"
# A run of an unspaced script, or else a run of other word characters and marks.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[{_MARKS}])+{_LANGUAGE_SIGN}")
# The same, and quicker, for a text that is all ASCII.
_ASCII_WORD = re.compile(rf"\w+{_LANGUAGE_SIGN}", re.ASCII)
_IDENTIFIER_PART = re.compile(
    r"""
    (?:
        \b[A-Z]{2}[a-z]+     # OAuth
      | [A-Z]{2,}s(?![a-z])  # URLs
      | [A-Z]+(?![a-z])      # HTTP, in HTTPServer
      | [A-Z]?[a-z]+         # get, User
    )\d*
    | \d+
    """,
    re.VERBOSE,
)
# `python3` is also found as `python`, and `v18` as `18`. A hash matches neither.
_VERSIONED = re.compile(r"(?P<name>[a-z]{3,})\d{1,3}|v(?P<number>\d+)", re.IGNORECASE)
# A name such as `sha256sum`, which is split like an identifier.
_NUMBER_INSIDE = re.compile(r"[a-z]{3,}\d{1,3}[a-z]{2,}\d?")
# Unicode does not take these letters apart into a base and an accent.
_STROKED_LETTERS = str.maketrans("łŁøØđĐ", "lLoOdD")
_LATIN_ACCENT = re.compile("[\u0300-\u036f]")
_MAX_TERM_CHARS = 64
# Longer ones seldom come again, and have so many terms that the caches would take gigabytes.
_MAX_CACHED_WORD_CHARS = 20
_MAX_CACHED_TEXT_CHARS = 4_000

STOP_WORDS = frozenset(
    "a about after all also am an and any are as at be been before being both but by can could "
    "did do does doing during each for from had has have having he her him his how i if in into "
    "is it its many me much my of on or other our out s she should so some such t than that the "
    "their them then there these they this those to too up us very was we were what when where "
    "which while who whom why will with would you your".split()
)

# The 0 turns off the stemmer's cache, because `_cached_word_terms` is one.
_stemmer = Stemmer.Stemmer("english", 0)
# A stemmer is not thread-safe.
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """List the terms under which a text is indexed, in order and with repeats."""
    return _terms_of(_words(text))


def folded(text: str) -> str:
    """Normalise for literal comparison, so that "Café_Menu!" becomes "cafe menu"."""
    words = _words(_without_accents(text).replace("_", " "))
    return " ".join(words).casefold()


def plain_words(text: str) -> list[str]:
    """List the words, unstemmed and in order.

    In a script without spaces, such as Chinese, each pair of adjacent characters counts as a word.
    """
    words = []
    for word in _words(text.casefold()):
        if len(word) > 2 and _is_unspaced(word):
            words += _pairs(word)
        else:
            words.append(word)
    return words


def query_terms(query: str) -> list[str]:
    """List a query's distinct terms, without stop words unless it has nothing else."""
    words = _words(query)
    non_stop_words = [word for word in words if word.lower() not in STOP_WORDS]
    return list(dict.fromkeys(_terms_of(non_stop_words or words)))


def term_set(text: str) -> frozenset[str]:
    """Collect a text's terms as `query_terms` does, to compare it with another."""
    if len(text) > _MAX_CACHED_TEXT_CHARS:
        return frozenset(query_terms(text))
    return _cached_term_set(text)


@lru_cache(maxsize=4_096)
def _cached_term_set(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))


def _terms_of(words: list[str]) -> list[str]:
    found: list[str] = []
    for word in words:
        if len(word) > _MAX_CACHED_WORD_CHARS:
            found += _word_terms(word)
        else:
            found += _cached_word_terms(word)
    return found


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED_RUN.match(word) is not None


def _pairs(word: str) -> list[str]:
    return [word[start : start + 2] for start in range(len(word) - 1)]


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFD", text)
    unaccented = _LATIN_ACCENT.sub("", decomposed)
    return unicodedata.normalize("NFC", unaccented).translate(_STROKED_LETTERS)


@lru_cache(maxsize=50_000)
def _cached_word_terms(word: str) -> tuple[str, ...]:
    return _word_terms(word)


def _word_terms(word: str) -> tuple[str, ...]:
    if _is_unspaced(word):
        # These scripts have no word boundaries, so index each character and each adjacent pair.
        return (*word, *_pairs(word))
    word = _without_accents(word[:_MAX_TERM_CHARS])
    # `getUserById` and `get_user_by_id` give the same terms: the whole and each part.
    spellings = [word.replace("_", ""), *_identifier_parts(word)]
    spellings += _without_versions(spellings)
    with _stemmer_lock:
        english = [_stemmer.stemWord(spelling.casefold()) for spelling in spellings if spelling]
    return tuple(map(stems.stem, english))


def _identifier_parts(word: str) -> list[str]:
    """Split an identifier into its parts. An ordinary word, or a hash, has none."""
    parts = _IDENTIFIER_PART.findall(word) if word.isascii() else word.split("_")
    is_identifier = "_" in word or not word.islower() or _NUMBER_INSIDE.fullmatch(word)
    return parts if is_identifier and len(parts) > 1 else []


def _without_versions(words: list[str]) -> list[str]:
    """List `python` for `python3` and `18` for `v18`. Words with no version give nothing."""
    bare_words = []
    for word in words:
        if match := _VERSIONED.fullmatch(word):
            bare_words.append(match["name"] or match["number"])
    return bare_words
