"""The query language: words (all must match), "phrases", prefix*, AND, OR, NOT and brackets.

Anything can be read. An operator with nothing to work on, or an unclosed quote, is passed over.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import select

from teamlore.common import tokens
from teamlore.db.database import Tx
from teamlore.search import postings
from teamlore.search.catalog import Catalog
from teamlore.search.models import Chunk
from teamlore.search.question import MOST_TERMS
from teamlore.search.signals import Mask

_TOKEN = re.compile(r'"[^"]*"\*?|[()]|[^\s()"]+')
_MOST_TOKENS = 200
_SHORTEST_STEM = 3
_TEXTS_AT_ONCE = 5_000


class BooleanQuery:
    def __init__(
        self, tx: Tx, scope_ids: Sequence[int], catalog: Catalog, query: str, *, stems: bool = True
    ) -> None:
        self._stems = stems
        self._tx, self._scope_ids, self._catalog = tx, scope_ids, catalog
        self._tokens = _TOKEN.findall(query)[:_MOST_TOKENS][::-1]
        self._negations = 0
        self._literals: dict[tuple[str, bool], Mask | None] = {}
        # What the matching items are then ranked by.
        self._terms: list[str] = []
        self.words: list[str] = []
        found = self._any()
        while self._tokens:
            self._tokens.pop()
            found = _combined(found, self._any(), np.logical_and)
        self.matching = np.zeros(catalog.size + 1, bool) if found is None else found
        self.weights = dict.fromkeys([*dict.fromkeys(self._terms)][:MOST_TERMS], 1.0)

    def _any(self) -> Mask | None:
        found = self._all()
        while self._take("OR"):
            found = _combined(found, self._all(), np.logical_or)
        return found

    def _all(self) -> Mask | None:
        found = None
        while self._tokens and self._tokens[-1] not in ("OR", ")"):
            if not self._take("AND"):
                found = _combined(found, self._operand(), np.logical_and)
        return found

    def _operand(self) -> Mask | None:
        if self._take("NOT"):
            self._negations += 1
            excluded = self._operand() if self._tokens and self._tokens[-1] != ")" else None
            self._negations -= 1
            return None if excluded is None else ~excluded
        if self._take("("):
            found = self._any()
            self._take(")")
            return found
        known = token, _ = self._tokens.pop(), bool(self._negations)
        if known not in self._literals:
            self._literals[known] = self._literal(token)
        return self._literals[known]

    def _take(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._tokens.pop())

    def _literal(self, token: str) -> Mask | None:
        if not (text := _split(token) if token.endswith("*") else tokens.folded(token)):
            return None
        is_prefix, whole = token.endswith("*"), tokens.terms(token)
        *leading, last = text.split()
        groups = [[term] for term in (tokens.terms(" ".join(leading)) if is_prefix else whole)]
        if is_prefix:
            # The index holds stems, and `migrat` is shorter than the prefix `migrati`.
            stems = [last[:end] for end in range(_SHORTEST_STEM, len(last))][-6:]
            longer = postings.starting_with(self._tx, self._scope_ids, last)
            groups.append([*longer, *stems, *tokens.terms(last)])
        found = np.ones(self._catalog.size + 1, bool)
        for group in groups:
            found &= self._holding_any(group)
        if not self._negations:
            self._terms += (term for group in groups for term in group)
            self.words.append(token.strip('"*'))
        if is_prefix or token.startswith('"') or not (token.isascii() and self._stems):
            return self._verified(found, text, is_prefix)
        return found

    def _holding_any(self, terms: list[str]) -> Mask:
        holding = np.zeros(self._catalog.size + 1, bool)
        for entries in postings.read(self._tx, self._scope_ids, terms).values():
            holding[self._catalog.item_of[self._catalog.positions(entries["chunk"])[0]]] = True
        return holding

    def _verified(self, likely: Mask, text: str, is_prefix: bool) -> Mask:
        """The index has no positions, so the text decides."""
        catalog, verified = self._catalog, np.zeros_like(likely)
        end = "" if is_prefix else "(?![a-z0-9])"
        pattern = re.compile(rf"(?<![a-z0-9]){re.escape(text)}{end}")
        places = np.flatnonzero(likely[catalog.item_of])
        previous_item, tail = -1, ""
        for start in range(0, len(places), _TEXTS_AT_ONCE):
            block = places[start : start + _TEXTS_AT_ONCE]
            ids = catalog.chunk_ids[block].tolist()
            texts = dict(
                self._tx.execute(select(Chunk.id, Chunk.text).where(Chunk.id.in_(ids))).all()
            )
            for chunk_id, item in zip(ids, catalog.item_of[block].tolist(), strict=True):
                stored = texts.get(chunk_id, "")
                # A phrase may run on from the item's previous chunk.
                joined = f"{tail * (item == previous_item)} {tokens.folded(stored)}"
                verified[item] |= bool(pattern.search(joined) or pattern.search(_split(stored)))
                previous_item, tail = item, joined[-len(text) - 1 :]
        return verified


def _split(text: str) -> str:
    """So that `user*` finds `getUserById`."""
    return tokens.folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))


def _combined(
    one: Mask | None, other: Mask | None, how: Callable[[Mask, Mask], Mask]
) -> Mask | None:
    return other if one is None else one if other is None else how(one, other)
