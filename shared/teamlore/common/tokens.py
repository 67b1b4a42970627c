"""Turn text into terms, the same way for both databases and for queries.

Stored postings depend on this. A change needs a migration that indexes everything again.
"""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:\+\+(?![^\W\d])|#(?!\w))?")
_ASCII_WORD = re.compile(r"\w+(?:\+\+(?![^\W\d])|#(?!\w))?", re.ASCII)
_IDENTIFIER_PART = re.compile(
    r"(?:\b[A-Z]{2}[a-z]+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+)\d*|\d+"
)
# `python3`, `sha256sum` and `v18`, but no hash.
_VERSIONED = re.compile(r"([a-z]{3,})\d{1,3}|v(\d+)", re.IGNORECASE)
_NUMBER_INSIDE = re.compile(r"[a-z]{3,}\d{1,3}[a-z]{2,}\d?")
_STROKED = str.maketrans("łŁøØđĐ", "lLoOdD")
_LATIN_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_TERM = 64

STOP_WORDS = frozenset(
    "a about after all also am an and any are as at be been before being both but by can could "
    "did do does doing during each for from had has have having he her him his how i if in into "
    "is it its many me much my of on or other our out s she should so some such t than that the "
    "their them then there these they this those to too up us very was we were what when where "
    "which while who whom why will with would you your".split()
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    return [*chain.from_iterable(map(_word_terms, _words(text)))]


def folded(text: str) -> str:
    """The words alone, without case or accents, for comparing one text with another literally."""
    return " ".join(_words(_without_accents(text).replace("_", " "))).casefold()


def plain_words(text: str) -> list[str]:
    """Unstemmed and in order. Pairs of characters stand in for words where a script marks none."""
    found: list[str] = []
    for word in _words(text.casefold()):
        is_run = len(word) > 2 and not word.isascii() and _UNSPACED_RUN.match(word)
        found += (word[at : at + 2] for at in range(len(word) - 1)) if is_run else [word]
    return found


def query_terms(query: str) -> list[str]:
    """Distinct terms, without stop words unless the query has nothing else."""
    words = _words(query)
    telling = [word for word in words if word.lower() not in STOP_WORDS] or words
    return list(dict.fromkeys(term for word in telling for term in _word_terms(word)))


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize(
        "NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text))
    ).translate(_STROKED)


def _spaced_word_terms(word: str) -> tuple[str, ...]:
    word = _without_accents(word)
    whole = word.replace("_", "")
    # `getUserById` and `get_user_by_id` give the same terms: the whole and each part.
    parts = _IDENTIFIER_PART.findall(word) if word.isascii() else word.split("_")
    is_compound = len(parts) > 1 and (
        "_" in word or not word.islower() or _NUMBER_INSIDE.fullmatch(word)
    )
    words = [whole, *parts] if is_compound else [whole]
    words += [found[1] or found[2] for each in words if (found := _VERSIONED.fullmatch(each))]
    with _stemmer_lock:
        return tuple(_stemmer.stemWord(each.casefold()) for each in words if each)


@lru_cache(maxsize=50_000)
def _word_terms(word: str) -> tuple[str, ...]:
    if _UNSPACED_RUN.match(word):
        # These scripts do not mark words, so characters and their pairs stand in for them.
        return (*word, *(word[start : start + 2] for start in range(len(word) - 1)))
    return _spaced_word_terms(word[:_LONGEST_TERM])
