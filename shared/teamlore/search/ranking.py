"""One search, over a catalog: choose candidates, score them, and read the best."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import bindparam, select

from teamlore.common import tokens
from teamlore.db.database import Tx
from teamlore.search import hits, keyword, periods, signals
from teamlore.search.catalog import Catalog, Indexes
from teamlore.search.keyword import Scores, TermMatch
from teamlore.search.models import Chunk, Source
from teamlore.search.query import Hit, Query
from teamlore.search.question import Question
from teamlore.search.semantic import LEAST_SIMILARITY, Neighbours
from teamlore.search.signals import WEIGHTS, Mask, Matched

# Shorter queries are look-ups, which want the turn itself and not the one beside it.
_QUESTION_TERMS = 2
_EXACT_WEIGHT = 4.0
_OF_TURNS = ("answer", "neighbour", "conversation")
_TEXTS = select(Chunk.id, Chunk.text).where(Chunk.id.in_(bindparam("ids")))


class Ranking:
    def __init__(
        self,
        query: Query,
        question: Question,
        catalog: Catalog,
        allowed: Mask,
        terms: Sequence[TermMatch],
        nearest: Neighbours | None,
    ) -> None:
        self._query, self._question, self._catalog = query, question, catalog
        self._allowed = allowed
        self._chunk_words = keyword.chunk_scores(catalog, terms)
        self._chunk_similarity = np.zeros(len(catalog.rows))
        words = signals.by_item(catalog, self._chunk_words)
        similarity, meaning = self._by_meaning(nearest, words)
        self._matched = Matched(terms, words, similarity, meaning)
        # Whether a deeper search could find more.
        self.is_exhausted = True

    def best(self, tx: Tx, depth: int, now: datetime) -> list[Hit]:
        items = self._candidates(depth)
        found = signals.signals(
            self._catalog, self._question, self._matched, items, in_context=self._query.in_context
        )
        parts = {name: WEIGHTS[name] * values for name, values in found.items()}
        scores = np.sum(list(parts.values()), axis=0) + self._decay(items, now)
        order = np.lexsort((-items, -scores))
        return hits.collapsed(self._read(tx, items, scores, parts, order), self._query.limit)

    def _by_meaning(self, nearest: Neighbours | None, words: Scores) -> tuple[Scores, Scores]:
        catalog, by_words = self._catalog, words / (words.max() or 1)
        if not (nearest and nearest.similarities):
            return np.zeros_like(words), by_words
        found = np.fromiter(nearest.similarities.values(), float)
        places, held = catalog.positions(np.fromiter(nearest.similarities, np.int64))
        self._chunk_similarity[places] = np.maximum(found[held], 0)
        similarity = signals.by_item(catalog, self._chunk_similarity)
        # Models differ in their range, so closeness counts from the furthest that was found.
        floor = max(found.min(), 0) if nearest.is_cut_off else min(found.min(), LEAST_SIMILARITY)
        meaning = np.maximum(similarity - max(floor, 0), 0) / max(found.max() - floor, 0.1)
        # What has no vector yet is judged by its words alone, and is not taken for unrelated.
        for stream, newest in catalog.newest.items():
            if newest > (through := nearest.embedded_through.get(stream, 0)):
                facts = catalog.items
                is_new = (facts["scope_id"] == stream[0]) & (facts["source"] == stream[1])
                meaning = np.where(is_new & (facts["id"] > through), by_words, meaning)
        return similarity, meaning

    def _candidates(self, depth: int) -> Indexes:
        catalog, question, matched = self._catalog, self._question, self._matched
        if self._query.syntax == "boolean":
            self.is_exhausted = int(self._allowed.sum()) <= depth
            return signals.best_of((matched.words + matched.meaning + 1e-6) * self._allowed, depth)
        words = matched.words * self._allowed
        close = matched.similarity * (self._allowed & (matched.similarity >= LEAST_SIMILARITY))
        chosen = [signals.best_of(words, depth), np.flatnonzero(close)]
        self.is_exhausted = len(chosen[0]) < depth
        # Each of these can lift what is far down by its words alone.
        matching = np.flatnonzero(words) if question.periods or question.speakers else chosen[0]
        favoured = []
        if question.periods:
            times = catalog.items["unix_time"][matching]
            favoured.append(periods.nearness(times, question.periods) > 0.3)
        if question.speakers:
            favoured.append(catalog.is_by(matching, question.speakers))
        chosen += (
            matching[signals.best_of(words[matching] * each, depth // 2)] for each in favoured
        )
        if len(self._query.sources) > 1:
            chosen.append(signals.best_of(words * ~catalog.is_turn, depth // 2))
        for scores in signals.part_scores(catalog, question, matched.terms):
            chosen.append(signals.best_of(scores * self._allowed, depth // 4))
        items = np.concatenate(chosen)
        if self._query.in_context and self._query.mode == "hybrid" and self._is_a_question():
            items = np.concatenate([items, catalog.after[items], catalog.before[items]])
        items = np.unique(items)
        return np.compress(self._allowed[items], items)

    def _is_a_question(self) -> bool:
        words = self._question.text.split()
        return len(self._question.weights) >= _QUESTION_TERMS and len(words) > 3

    def _decay(self, items: Indexes, now: datetime) -> Scores | float:
        if not (half_life := self._query.half_life_days):
            return 0
        days: Scores = (
            np.maximum(now.timestamp() - self._catalog.items["unix_time"][items], 0) / 86_400
        )
        return -math.log(2) * days / half_life

    def _read(
        self, tx: Tx, items: Indexes, scores: Scores, parts: Mapping[str, Scores], order: Indexes
    ) -> Iterator[Hit]:
        """In pages. Each is sorted again once its texts show which hold the exact words."""
        literal = tokens.folded(self._query.text) if self._query.mode != "semantic" else ""
        can_be_exact = len(tokens.terms(self._query.text)) > 1
        size, best_so_far = self._query.limit + 10, math.inf
        for start in range(0, len(order), size):
            page = order[start : start + size]
            chunks = self._best_chunks(items[page])
            ids = self._catalog.chunk_ids[chunks].tolist()
            texts = dict(tx.connection().execute(_TEXTS, {"ids": ids}).all())
            terms = self._terms_in(chunks)
            scored = []
            for place, chunk_id, held in zip(page, ids, terms, strict=True):
                # It may have been removed since the catalog was read.
                if (text := texts.get(chunk_id)) is not None:
                    has_all = can_be_exact and len(held) == len(self._question.weights)
                    is_exact = has_all and bool(literal) and hits.holds_literally(text, literal)
                    score = float(scores[place]) + _EXACT_WEIGHT * is_exact
                    scored.append((score, is_exact, place, text, held))
            for score, is_exact, place, text, held in sorted(scored, key=lambda s: -s[0]):
                best_so_far = min(best_so_far, score)
                hit = self._hit(int(items[place]), text, best_so_far)
                is_turn = hit.source is Source.EVIDENCE
                shown = {
                    n: float(p[place]) for n, p in parts.items() if is_turn or n not in _OF_TURNS
                }
                hit.why = ["holds the exact words"] * is_exact + hits.reasons(
                    held, hit.similarity, shown
                )
                yield hit

    def _best_chunks(self, items: Indexes) -> Indexes:
        catalog, best = self._catalog, self._catalog.first_chunk[items]
        wanted = np.zeros(catalog.size + 1, bool)
        wanted[items] = True
        chunks = np.flatnonzero(wanted[catalog.item_of])
        if len(chunks) == len(items):
            return best
        merit = self._chunk_words[chunks] / (self._matched.words.max() or 1)
        chunks = chunks[np.lexsort((-chunks, merit + self._chunk_similarity[chunks]))]
        by_item = dict(zip(catalog.item_of[chunks].tolist(), chunks.tolist(), strict=True))
        return np.array([by_item[item] for item in items.tolist()])

    def _terms_in(self, chunks: Indexes) -> list[list[str]]:
        slots = np.full(len(self._catalog.rows), -1, np.int32)
        slots[chunks] = np.arange(len(chunks))
        held: list[list[str]] = [[] for _ in chunks]
        for match in self._matched.terms:
            found = slots[match.chunks]
            for slot in found[found >= 0].tolist():
                held[slot].append(match.term)
        return held

    def _hit(self, item: int, text: str, score: float) -> Hit:
        facts, matched = self._catalog.items[item], self._matched
        return Hit(
            Source(int(facts["source"])),
            int(facts["source_id"]),
            int(facts["scope_id"]),
            text,
            hits.as_share(score),
            float(matched.words[item]) or None,
            float(matched.similarity[item]) or None,
            why=[],
        )
