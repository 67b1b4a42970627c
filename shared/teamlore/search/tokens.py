"""Turn text into terms, the same way for both databases and for queries.

Stored postings depend on this. A change needs a migration that indexes everything again.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:(?:\+\+|#)(?!\w))?")
_IDENTIFIER_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_LATIN_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_TERM = 64

_STOP_WORDS = frozenset(
    "a about an and are as at be been but by can could did do does for from had has have he "
    "her his how i if in into is it its me my of on or our s she should so t that the their "
    "them there they this to us was we were what when where which who why will with would "
    "you your".split()
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    return [term for word in _words(text) for term in _word_terms(word)]


def query_terms(query: str) -> list[str]:
    """Distinct terms, without stop words unless the query has nothing else."""
    words = _words(query)
    telling = [word for word in words if word.lower() not in _STOP_WORDS] or words
    return list(dict.fromkeys(term for word in telling for term in _word_terms(word)))


def _words(text: str) -> list[str]:
    return _WORD.findall(text if text.isascii() else unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=50_000)
def _short_word_terms(word: str) -> tuple[str, ...]:
    if not word.isascii():
        plain = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word))
        word = unicodedata.normalize("NFC", plain)
    whole = word.replace("_", "")
    # `getUserById` and `get_user_by_id` give the same terms: the whole and each part.
    parts = _IDENTIFIER_PART.findall(word) if word.isascii() else word.split("_")
    is_compound = len(parts) > 1 and ("_" in word or not word.islower())
    words = [whole, *parts] if is_compound else [whole]
    with _stemmer_lock:
        return tuple(_stemmer.stemWord(each.casefold()) for each in words if each)


def _word_terms(word: str) -> tuple[str, ...]:
    if _UNSPACED_RUN.match(word):
        # These scripts do not mark words, so characters and their pairs stand in for them.
        return (*word, *(word[start : start + 2] for start in range(len(word) - 1)))
    return _short_word_terms(word[:_LONGEST_TERM])
