"""Stem a word whose script tells its language. `tokens` stems the Latin script, as English.

Stored postings depend on this. A change needs a migration.
"""

import re
import threading
from functools import cache
from typing import NamedTuple

import Stemmer


class _Script(NamedTuple):
    first_letter: str
    last_letter: str
    # The most common language that is written in it, as Snowball names it.
    language: str
    # If so, a stem is always the start of its word.
    only_cuts_endings: bool


_SCRIPTS = (
    _Script("\u0370", "\u03ff", "greek", only_cuts_endings=False),
    _Script("\u0400", "\u04ff", "russian", only_cuts_endings=True),
    _Script("\u0530", "\u058f", "armenian", only_cuts_endings=True),
    _Script("\u0600", "\u06ff", "arabic", only_cuts_endings=False),
    _Script("\u0900", "\u097f", "hindi", only_cuts_endings=True),
    _Script("\u0b80", "\u0bff", "tamil", only_cuts_endings=False),
)
# The letters of all these scripts, for a character class.
LETTERS = "".join(f"{script.first_letter}-{script.last_letter}" for script in _SCRIPTS)
# Taking off accents turns й into и, but the Russian stemmer knows endings such as -ой by it.
_SHORT_I_OF_AN_ENDING = re.compile("(?<=[аеиоуыэюя])и(?=(?:те)?(?:ся|сь)?$)")

# A stemmer is not thread-safe.
_stemmer_lock = threading.Lock()


def stem(word: str) -> str:
    """Stem a word that has no capitals or accents. A word of another script stays as it is."""
    script = _script_of(word)
    if script is None:
        return word
    with _stemmer_lock:
        stemmed: str = _stemmer(script.language).stemWord(_SHORT_I_OF_AN_ENDING.sub("й", word))
    # Nothing is left of a word that is only an ending.
    return stemmed.replace("й", "и") or word


def is_stemmed(word: str) -> bool:
    return _script_of(word) is not None


def may_be_rewritten(word: str) -> bool:
    """Say whether a word's stem may start with other letters than the word does."""
    script = _script_of(word)
    return script is not None and not script.only_cuts_endings


def _script_of(word: str) -> _Script | None:
    if word.isascii():
        return None
    for script in _SCRIPTS:
        if script.first_letter <= word[0] <= script.last_letter:
            return script
    return None


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    # The 0 turns off the stemmer's cache, because `tokens` has its own.
    return Stemmer.Stemmer(language, 0)
