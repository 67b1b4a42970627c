"""The query language: words (all must match), "phrases", prefix*, AND, OR, NOT and brackets.

No query is a syntax error. An operator without an operand, or an unclosed quote, is ignored.
"""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teamlore.common import tokens
from teamlore.common.stems import LETTERS, is_stemmed, may_be_rewritten
from teamlore.db.database import Tx
from teamlore.search import keyword, postings
from teamlore.search.arrays import Mask
from teamlore.search.catalog import Catalog
from teamlore.search.question import MAX_TERMS

_TOKEN = re.compile(
    r"""
    "[^"]*"\*?      # a phrase, whose last word may be a prefix
    | [()]
    | [^\s()"]+     # a word, a prefix or an operator
    """,
    re.VERBOSE,
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD_START = f"(?<![a-z0-9{LETTERS}])"
_WORD_END = f"(?![a-z0-9{LETTERS}])"

_MAX_TOKENS = 200
_MIN_STEM_CHARS = 3
_MAX_STEMS_TRIED = 6
_TEXTS_AT_ONCE = 5_000


class BooleanMatch(NamedTuple):
    # By item: whether it satisfies the query.
    items: Mask
    # What the items are then ranked by: the query's words and terms, except those after NOT.
    words: list[str]
    weights: dict[str, float]


def match_boolean(
    tx: Tx, scope_ids: Sequence[int], catalog: Catalog, query: str, *, stems: bool = True
) -> BooleanMatch:
    """Find the items that satisfy a query. Without `stems`, a word matches only as it is spelt."""
    return _Evaluator(tx, scope_ids, catalog, query, stems=stems).evaluate()


class _Evaluator:
    """A recursive-descent parser. For each part of a query it returns a mask of the matching items.

    An empty part, such as `()`, gives None.
    """

    def __init__(
        self, tx: Tx, scope_ids: Sequence[int], catalog: Catalog, query: str, *, stems: bool
    ) -> None:
        self._tx = tx
        self._scope_ids = scope_ids
        self._catalog = catalog
        self._stems = stems
        self._unread: deque[str] = deque(_TOKEN.findall(query)[:_MAX_TOKENS])
        # How many NOTs the part that is being read is under.
        self._negations = 0
        # Keyed by (token, is under a NOT), since a token under a NOT adds no ranking terms.
        self._literal_cache: dict[tuple[str, bool], Mask | None] = {}
        self._terms: list[str] = []
        self._words: list[str] = []

    def evaluate(self) -> BooleanMatch:
        items = self._read_or()
        # Parsing stops early only at an unmatched ")". Skip it, and AND what follows.
        while self._take(")"):
            items = _both(items, self._read_or())
        if items is None:
            items = np.zeros(self._catalog.item_slots, bool)
        distinct_terms = list(dict.fromkeys(self._terms))
        weights = dict.fromkeys(distinct_terms[:MAX_TERMS], 1.0)
        return BooleanMatch(items, self._words, weights)

    def _read_or(self) -> Mask | None:
        items = self._read_and()
        while self._take("OR"):
            items = _either(items, self._read_and())
        return items

    def _read_and(self) -> Mask | None:
        items = None
        while self._peek() not in (None, "OR", ")"):
            if not self._take("AND"):
                items = _both(items, self._read_operand())
        return items

    def _read_operand(self) -> Mask | None:
        if self._take("NOT"):
            if self._peek() in (None, ")"):
                return None
            self._negations += 1
            excluded = self._read_operand()
            self._negations -= 1
            return None if excluded is None else ~excluded

        if self._take("("):
            items = self._read_or()
            self._take(")")
            return items

        token = self._unread.popleft()
        key = (token, self._negations > 0)
        if key not in self._literal_cache:
            self._literal_cache[key] = self._match_literal(token)
        return self._literal_cache[key]

    def _peek(self) -> str | None:
        return self._unread[0] if self._unread else None

    def _take(self, token: str) -> bool:
        """Read the next token if it is this one."""
        if self._peek() != token:
            return False
        self._unread.popleft()
        return True

    def _match_literal(self, token: str) -> Mask | None:
        """Find the items that hold a word, a phrase or a prefix."""
        is_prefix = token.endswith("*")
        text = _split_and_fold(token) if is_prefix else tokens.folded(token)
        if not text:
            return None

        # An item needs one term of each group.
        if is_prefix:
            *whole_words, prefix = text.split()
            groups = [[term] for term in tokens.terms(" ".join(whole_words))]
            groups.append(self._terms_for_prefix(prefix))
            # If the index cannot tell which words start with the prefix, only the texts can.
            needed_groups = groups[:-1] if may_be_rewritten(prefix) else groups
        else:
            groups = [[term] for term in tokens.terms(token)]
            needed_groups = groups

        items = np.ones(self._catalog.item_slots, bool)
        for group in needed_groups:
            items &= self._items_with_any(group)

        if not self._negations:
            self._words.append(token.strip('"*'))
            for group in groups:
                self._terms += group

        has_stem = token.isascii() or (is_stemmed(text) and " " not in text)
        is_plain_word = has_stem and not is_prefix and not token.startswith('"')
        if is_plain_word and self._stems:
            return items
        return self._check_texts(items, text, is_prefix=is_prefix)

    def _terms_for_prefix(self, prefix: str) -> list[str]:
        """List the terms under which a word that starts with this prefix may be indexed."""
        longer = postings.starting_with(self._tx, self._scope_ids, prefix)
        # The index holds stems, and `migrat` is shorter than the prefix `migrati`.
        shorter = [prefix[:end] for end in range(1, len(prefix))]
        if not is_stemmed(prefix):
            # An English stem is neither very short, nor much shorter than its word.
            shorter = shorter[_MIN_STEM_CHARS - 1 :][-_MAX_STEMS_TRIED:]
        return [*longer, *shorter, *tokens.terms(prefix)]

    def _items_with_any(self, terms: list[str]) -> Mask:
        items = np.zeros(self._catalog.item_slots, bool)
        for entries in postings.read(self._tx, self._scope_ids, terms).values():
            chunks, _ = self._catalog.locate(entries["chunk"])
            items[self._catalog.item_of_chunk[chunks]] = True
        return items

    def _check_texts(self, likely: Mask, text: str, *, is_prefix: bool) -> Mask:
        """Keep the items that hold the text itself. The index knows neither order nor spelling."""
        ending = "" if is_prefix else _WORD_END
        pattern = re.compile(_WORD_START + re.escape(text) + ending)
        chunks = self._catalog.chunks_of(likely)
        confirmed = np.zeros_like(likely)
        # A phrase may span two chunks of an item, so the end of the previous chunk is kept.
        previous_item = None
        previous_end = ""
        for start in range(0, len(chunks), _TEXTS_AT_ONCE):
            block = chunks[start : start + _TEXTS_AT_ONCE]
            chunk_ids = self._catalog.chunk_ids[block].tolist()
            items = self._catalog.item_of_chunk[block].tolist()
            texts = keyword.chunk_texts(self._tx, chunk_ids)
            for chunk_id, item in zip(chunk_ids, items, strict=True):
                if item != previous_item:
                    previous_end = ""
                stored = texts.get(chunk_id, "")
                joined = f"{previous_end} {tokens.folded(stored)}"
                if pattern.search(joined) or pattern.search(_split_and_fold(stored)):
                    confirmed[item] = True
                previous_item = item
                # One more character than the phrase, for the check that it starts a word.
                previous_end = joined[-len(text) - 1 :]
        return confirmed


def _split_and_fold(text: str) -> str:
    """Fold a text with its camelCase words cut apart, so that `user*` finds `getUserById`."""
    return tokens.folded(_CAMEL_CASE_BOUNDARY.sub(" ", text))


def _both(left: Mask | None, right: Mask | None) -> Mask | None:
    if left is None:
        return right
    if right is None:
        return left
    return left & right


def _either(left: Mask | None, right: Mask | None) -> Mask | None:
    if left is None:
        return right
    if right is None:
        return left
    return left | right
