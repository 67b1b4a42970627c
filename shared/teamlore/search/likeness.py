"""Measure how much texts are like a query, on scales that do not depend on the other hits.

A search only ranks. These measures can also tell that nothing is close.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from teamlore.common import bm25
from teamlore.db.database import Tx
from teamlore.errors import Unavailable
from teamlore.providers.vectors import Vector
from teamlore.search import embeddings, keyword
from teamlore.search.arrays import Indexes, Mask, Scores, best_of, only_where
from teamlore.search.catalog import Catalog
from teamlore.search.chunking import CHUNK_CHARS
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Chunk
from teamlore.search.query import Query

# How many chunks are chosen by their words, and how many by their meaning.
_CANDIDATES = 20
# How many of the newest chunks are chosen too, since they may have no vector yet.
_NEWEST = 4
# How many chunks that have no vector are embedded while the caller waits.
_MAX_EMBEDDED_NOW = 8
# A few texts cannot show which words are rare, so IDF counts at least this many.
_MIN_CORPUS = 30
# Texts with more terms than these share words by chance, so each word counts for less.
_USUAL_QUERY_TERMS = 12
_USUAL_CHUNK_TERMS = 50


@dataclass(frozen=True)
class Likeness:
    """How much one chunk is like the query."""

    source_id: int
    # The words in common. One that no other chunk has counts as 1, and commoner ones as less.
    shared_words: float
    # The cosine similarity, or None if either text has no vector.
    similarity: float | None


def measure(
    searcher: Searcher, query: Query, weights: Mapping[str, float], catalog: Catalog, allowed: Mask
) -> list[Likeness]:
    """Measure the chunks of the allowed items that are nearest by words or by meaning.

    `weights` has the query's terms. Call it with no transaction open, since it embeds.
    """
    is_allowed = allowed[catalog.item_of_chunk]
    with searcher.database.read() as tx:
        words = only_where(is_allowed, _shared_words(tx, query, weights, catalog))
    newest = np.flatnonzero(is_allowed)[::-1][:_NEWEST]
    by_words = best_of(words, _CANDIDATES)
    most_words_first = by_words[np.argsort(-words[by_words])]
    chunk_ids = catalog.chunk_ids[np.concatenate([newest, most_words_first])].tolist()

    similarities = _similarities(searcher, query, catalog, allowed, chunk_ids)
    measured_ids = np.array(sorted({*chunk_ids, *similarities}), np.int64)
    chunks: Indexes = catalog.locate(measured_ids)[0]
    return [
        Likeness(
            source_id=int(catalog.chunks["source_id"][chunk]),
            shared_words=float(words[chunk]),
            similarity=similarities.get(int(catalog.chunk_ids[chunk])),
        )
        for chunk in chunks
        if is_allowed[chunk]
    ]


def _shared_words(tx: Tx, query: Query, weights: Mapping[str, float], catalog: Catalog) -> Scores:
    """Return `Likeness.shared_words` by chunk."""
    corpus_size = max(len(catalog.chunks), _MIN_CORPUS)
    words = np.zeros(len(catalog.chunks))
    for match in keyword.match_terms(tx, query.scope_ids, catalog, weights):
        rarity = bm25.idf(corpus_size, len(match.chunks)) / bm25.idf(corpus_size, 1)
        words[match.chunks] += weights[match.term] * rarity
    words /= math.sqrt(max(len(weights) / _USUAL_QUERY_TERMS, 1))
    words /= np.sqrt(np.maximum(catalog.chunks["term_count"] / _USUAL_CHUNK_TERMS, 1))
    return words


def _similarities(
    searcher: Searcher, query: Query, catalog: Catalog, allowed: Mask, chunk_ids: Sequence[int]
) -> dict[int, float]:
    """Return, by chunk id, the similarities of these chunks and of the nearest ones."""
    semantic = searcher.semantic
    if semantic is None or not searcher.can_embed:
        return {}
    with searcher.database.read() as tx:
        progress = embeddings.progress(tx, semantic.model, query.scope_ids)
        chunks = tx.execute(
            select(Chunk.id, Chunk.content_hash, Chunk.text).where(Chunk.id.in_(chunk_ids))
        ).all()
        stored = embeddings.load(tx, semantic.model, [chunk.content_hash for chunk in chunks])

    def embed(text: str) -> Vector:
        return semantic.embed(text, query.scope_ids[0], query.author)

    similarities: dict[int, float] = {}
    # If the model or the vector store fails, the words still count.
    with contextlib.suppress(Unavailable):
        # A long query takes long to embed, and its opening says what it is about.
        vector = embed(query.text[:CHUNK_CHARS])
        unembedded = []
        for chunk in sorted(chunks, key=lambda chunk: chunk_ids.index(chunk.id)):
            if chunk.content_hash in stored:
                similarities[chunk.id] = _cosine(vector, stored[chunk.content_hash])
            else:
                unembedded.append(chunk)
        if not semantic.is_paid:
            for chunk in unembedded[:_MAX_EMBEDDED_NOW]:
                similarities[chunk.id] = _cosine(vector, embed(chunk.text))
        if progress:
            nearest = semantic.nearest(vector, query, catalog, allowed, progress, _CANDIDATES)
            similarities |= nearest.similarities
    return similarities


def _cosine(first: Vector, second: Vector) -> float:
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / lengths if lengths else 0.0
