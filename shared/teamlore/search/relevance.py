"""Measure how well each chunk and item of a catalog matches a query, by words and by meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teamlore.search import keyword
from teamlore.search.arrays import Mask, Scores, scale_of
from teamlore.search.catalog import Catalog
from teamlore.search.embeddings import Progress
from teamlore.search.keyword import TermMatch
from teamlore.search.semantic import MIN_SIMILARITY, Neighbours

# So that tiny differences in similarity are not stretched over the whole range from 0 to 1.
_MIN_RANGE = 0.1


@dataclass(frozen=True)
class Relevance:
    terms: Sequence[TermMatch]
    # By chunk: its BM25, and its cosine similarity if it is among the nearest. Otherwise 0.
    chunk_words: Scores
    chunk_similarity: Scores
    # By item: the same, of its best chunk.
    words: Scores
    similarity: Scores
    # By item: its similarity on a scale from 0, for the furthest that was found, to 1.
    meaning: Scores


def measure_relevance(
    catalog: Catalog, terms: Sequence[TermMatch], nearest: Neighbours | None
) -> Relevance:
    """Score the catalog. An item without a vector gets its keyword score as its `meaning`."""
    chunk_words = keyword.chunk_scores(catalog, terms)
    words = catalog.best_by_item(chunk_words)
    words_as_meaning = words / scale_of(words)
    chunk_similarity = np.zeros(len(catalog.chunks))

    if nearest is None or not nearest.similarities:
        similarity = np.zeros(catalog.item_slots)
        meaning = words_as_meaning
    else:
        cosines = np.fromiter(nearest.similarities.values(), float)
        chunks, is_known = catalog.locate(np.fromiter(nearest.similarities.keys(), np.int64))
        chunk_similarity[chunks] = np.maximum(cosines[is_known], 0)
        similarity = catalog.best_by_item(chunk_similarity)
        meaning = _rescale(similarity, cosines, is_cut_off=nearest.is_cut_off)
        is_unembedded = _unembedded_items(catalog, nearest.embedded_through)
        meaning[is_unembedded] = words_as_meaning[is_unembedded]
    return Relevance(terms, chunk_words, chunk_similarity, words, similarity, meaning)


def _rescale(similarity: Scores, cosines: Scores, *, is_cut_off: bool) -> Scores:
    """Rescale similarities to the range of the `cosines` found, since each model has its own."""
    furthest = float(cosines.min())
    closest = float(cosines.max())
    # If nothing was cut off, even the furthest may be a good match.
    floor = max(furthest, 0) if is_cut_off else min(furthest, MIN_SIMILARITY)
    above_floor = np.maximum(similarity - max(floor, 0), 0)
    return above_floor / max(closest - floor, _MIN_RANGE)


def _unembedded_items(catalog: Catalog, embedded_through: Progress) -> Mask:
    items = catalog.items
    is_unembedded = np.zeros(catalog.item_slots, bool)
    for stream, newest_id in catalog.newest_chunk_ids.items():
        through = embedded_through.get(stream, 0)
        if newest_id > through:
            in_stream = (items["scope_id"] == stream.scope_id) & (items["source"] == stream.source)
            is_unembedded |= in_stream & (items["id"] > through)
    return is_unembedded
