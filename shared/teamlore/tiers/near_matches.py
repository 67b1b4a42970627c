"""Find the stored words that a query was meant to match, when none of its own words is found.

The query may be a part of a text, as `ompact` is, or have typos, as `compakt layuots` has.
Neither search costs more in a larger scope.
"""

import re
import string
from collections.abc import Iterator

from sqlalchemy import select

from teamlore.common import tokens
from teamlore.db.database import Tx
from teamlore.search import postings
from teamlore.search.models import Chunk, Source

_MIN_SUBSTRING_CHARS = 3
# Of each source. Nothing indexes substrings, so only the newest chunks are read.
_MAX_CHUNKS_READ = 5_000
_MAX_PHRASES = 20

# A shorter word is one typo away from too many others.
_MIN_WORD_CHARS = 5
_MAX_WORD_CHARS = 24
_MAX_WORDS = 6
_MAX_SPELLINGS = 3


def words_meant(tx: Tx, scope_id: int, query: str, hot_session_id: int | None) -> list[str]:
    """List the words that hold the query or, if there are none, its words without their typos."""
    return _words_around(tx, scope_id, query, hot_session_id) or _corrected(tx, scope_id, query)


def _words_around(tx: Tx, scope_id: int, query: str, hot_session_id: int | None) -> list[str]:
    """Widen each place where the query occurs to whole words."""
    part = query.strip().lower()
    if len(part) < _MIN_SUBSTRING_CHARS:
        return []
    whole_words = re.compile(rf"(?<!\w)\w*{re.escape(part)}\w*")
    phrases: list[str] = []
    for text in _newest_texts(tx, scope_id, hot_session_id):
        # `in` is much quicker than the pattern.
        if part not in text:
            continue
        match = whole_words.search(text)
        if match and match[0] not in phrases:
            phrases.append(match[0])
        if len(phrases) == _MAX_PHRASES:
            break
    return phrases


def _newest_texts(tx: Tx, scope_id: int, hot_session_id: int | None) -> Iterator[str]:
    """Yield the newest chunks of hot rows and of memories, in lower case."""
    newest = (
        select(Chunk.text, Chunk.session_id)
        .filter_by(scope_id=scope_id)
        .order_by(Chunk.id.desc())
        .limit(_MAX_CHUNKS_READ)
    )
    if hot_session_id is not None:
        # No index has the session, so asking SQL for it could read every turn of the scope.
        for text, session_id in tx.execute(newest.filter_by(source=Source.EVIDENCE)).all():
            if session_id == hot_session_id:
                yield text.lower()
    for text in tx.scalars(newest.filter_by(source=Source.MEMORY)).all():
        yield text.lower()


def _corrected(tx: Tx, scope_id: int, query: str) -> list[str]:
    """Correct the query's words. If most have no correction, it is about something else."""
    words = set(tokens.plain_words(query)) - tokens.STOP_WORDS
    if len(words) > _MAX_WORDS:
        return []
    corrections = []
    corrected_count = 0
    for word in sorted(words):
        if spellings := _stored_spellings(tx, scope_id, word):
            corrections += spellings
            corrected_count += 1
    return corrections if 2 * corrected_count >= len(words) else []


def _stored_spellings(tx: Tx, scope_id: int, word: str) -> list[str]:
    """List the commonest of the indexed words that are one typo away."""
    # In a number or an id, one other character means another thing.
    if not word.isalpha() or not _MIN_WORD_CHARS <= len(word) <= _MAX_WORD_CHARS:
        return []
    spelling_by_term = {}
    for spelling in _one_typo_away(word):
        for term in tokens.terms(spelling):
            spelling_by_term[term] = spelling
    counts = postings.count(tx, [scope_id], spelling_by_term)
    commonest_first = sorted(counts, key=lambda term: (-counts[term], term))
    return [spelling_by_term[term] for term in commonest_first[:_MAX_SPELLINGS]]


def _one_typo_away(word: str) -> Iterator[str]:
    """Yield the word with one letter added, dropped, changed, or swapped with the next."""
    letters = sorted(set(string.ascii_lowercase + word))
    for position in range(len(word) + 1):
        head = word[:position]
        tail = word[position:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]
        yield head + tail[1:]
        if len(tail) > 1:
            yield head + tail[1] + tail[0] + tail[2:]
