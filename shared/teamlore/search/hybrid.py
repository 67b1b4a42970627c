"""One ranking from keyword and vector scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from teamlore.db.database import Database
from teamlore.errors import Unavailable
from teamlore.search import keyword
from teamlore.search.models import Chunk, Source
from teamlore.search.semantic import SemanticIndex

Mode = Literal["hybrid", "keyword", "semantic"]

_KEYWORD_WEIGHT = 0.55
# The nearest vector always exists, however unrelated. Below this it is not worth showing.
_LEAST_SIMILARITY = 0.2
_CHUNKS_PER_HIT = 5
_MOST_CHUNKS = 10_000


@dataclass(frozen=True)
class Hit:
    source: Source
    source_id: int
    scope_id: int
    # The chunk that matched best.
    snippet: str
    score: float
    keyword_score: float | None
    similarity: float | None


@dataclass(frozen=True)
class Searcher:
    database: Database
    semantic: SemanticIndex | None
    # Who a paid query embedding is booked to.
    author: str | None = None

    def search(
        self,
        scope_ids: Sequence[int],
        sources: Collection[Source],
        query: str,
        *,
        mode: Mode = "hybrid",
        limit: int = 10,
    ) -> list[Hit]:
        if mode == "semantic" and self.semantic is None:
            raise Unavailable(
                "Vectors are off: TEAMLORE_EMBEDDING_MODEL is none.", code="vectors_unavailable"
            )
        if not (scope_ids and sources and query.strip()):
            return []
        depth = max(limit * _CHUNKS_PER_HIT, 50)
        while True:
            hits, exhausted = self._rank(scope_ids, sources, query, mode, depth)
            # The chunks of one long text can fill the list, so look deeper until it holds enough.
            if len(hits) >= limit or exhausted or depth >= _MOST_CHUNKS:
                return hits[:limit]
            depth = min(depth * 4, _MOST_CHUNKS)

    def _rank(
        self,
        scope_ids: Sequence[int],
        sources: Collection[Source],
        query: str,
        mode: Mode,
        depth: int,
    ) -> tuple[list[Hit], bool]:
        similar = {} if mode == "keyword" else self._similar(scope_ids, sources, query, mode, depth)
        with self.database.read() as tx:
            matched = {}
            if mode != "semantic":
                matched = keyword.best_chunks(tx, scope_ids, sources, query, depth)
            rows = tx.execute(
                select(Chunk.id, Chunk.source, Chunk.source_id, Chunk.scope_id, Chunk.text).where(
                    Chunk.id.in_(matched.keys() | similar.keys())
                )
            ).all()

        # Scores are added, not ranks: fusing ranks is no better than BM25 alone.
        top_match = max(matched.values(), default=1)
        keyword_weight = _KEYWORD_WEIGHT if matched and similar else float(bool(matched))
        best: dict[tuple[int, int], Hit] = {}
        for chunk_id, source, source_id, scope_id, text in rows:
            if scope_id not in scope_ids:
                continue
            match, similarity = matched.get(chunk_id), similar.get(chunk_id)
            score = keyword_weight * (match or 0) / top_match + (1 - keyword_weight) * (
                similarity or 0
            )
            rival = best.get((source, source_id))
            if rival is None or score > rival.score:
                hit = Hit(Source(source), source_id, scope_id, text, score, match, similarity)
                best[source, source_id] = hit
        hits = sorted(best.values(), key=lambda hit: (-hit.score, hit.source, -hit.source_id))
        return hits, max(len(matched), len(similar)) < depth

    def _similar(
        self,
        scope_ids: Sequence[int],
        sources: Collection[Source],
        query: str,
        mode: Mode,
        depth: int,
    ) -> dict[int, float]:
        if self.semantic is None:
            return {}
        try:
            found = self.semantic.best_chunks(scope_ids, sources, query, depth, self.author)
        except Unavailable:
            if mode == "semantic":
                raise
            return {}
        return {chunk_id: score for chunk_id, score in found.items() if score >= _LEAST_SIMILARITY}
