"""Match a question's terms against the keyword index, with BM25."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import bindparam, func, select

from teamlore.common import bm25
from teamlore.common.tokens import query_terms
from teamlore.db.database import Tx
from teamlore.search import postings
from teamlore.search.arrays import Indexes, Scores
from teamlore.search.catalog import Catalog
from teamlore.search.models import Chunk, IndexTotals, Source

_CHARS_COMPARED = 2_000
_TEXTS = select(Chunk.id, Chunk.text).where(Chunk.id.in_(bindparam("ids")))


@dataclass(frozen=True)
class TermMatch:
    """Where one term of a question occurs in a catalog."""

    term: str
    # BM25's rarity of the term, times its weight in the question.
    rarity: float
    # The numbers of the chunks that hold it. The two arrays below are in the same order.
    chunks: Indexes
    # The term's part of each chunk's BM25, and how often it occurs there.
    scores: Scores
    counts: Scores


def match_terms(
    tx: Tx, scope_ids: Sequence[int], catalog: Catalog, weights: Mapping[str, float]
) -> list[TermMatch]:
    """Look up weighted terms. Those that occur nowhere in the catalog are left out."""
    if not weights:
        return []
    entries_by_term = postings.read(tx, scope_ids, weights.keys())
    matches = []
    for term, weight in weights.items():
        entries = entries_by_term.get(term)
        if entries is None:
            continue
        # Postings cover every source, and a catalog only some.
        chunks, is_known = catalog.locate(entries["chunk"])
        if not len(chunks):
            continue
        rarity = weight * bm25.rarity(len(catalog.chunks), len(chunks))
        counts = entries["count"][is_known].astype(float)
        relative_lengths = entries["length"][is_known] / catalog.mean_chunk_length
        scores = rarity * bm25.saturated(counts, relative_lengths)
        matches.append(TermMatch(term, rarity, chunks, scores, counts))
    return matches


def chunk_scores(catalog: Catalog, matches: Sequence[TermMatch]) -> Scores:
    """Return the BM25 by chunk."""
    scores = np.zeros(len(catalog.chunks))
    for match in matches:
        scores[match.chunks] += match.scores
    return scores


def part_scores(
    catalog: Catalog, matches: Sequence[TermMatch], parts: Sequence[Collection[str]]
) -> list[Scores]:
    """Return, for each part of a question, the BM25 by item of that part's terms alone."""
    scores = []
    for part_terms in parts:
        part_matches = [match for match in matches if match.term in part_terms]
        scores.append(catalog.best_by_item(chunk_scores(catalog, part_matches)))
    return scores


def thread_scores(catalog: Catalog, matches: Sequence[TermMatch], threads: Indexes) -> Scores:
    """Return the BM25 of each of these threads, with a whole conversation as one document."""
    thread_count = len(catalog.thread_length)
    relative_lengths = catalog.thread_length[threads] / (catalog.thread_length.mean() or 1)
    scores = np.zeros(len(threads))
    for match in matches:
        matching_threads = catalog.thread_of_item[catalog.item_of_chunk[match.chunks]]
        # By thread: how often the term occurs in it.
        counts = np.bincount(matching_threads, match.counts, thread_count)
        # The term keeps its weight, but its rarity is now among threads and not among chunks.
        weight = match.rarity / bm25.rarity(len(catalog.chunks), len(match.chunks))
        rarity = weight * bm25.rarity(thread_count, int(np.count_nonzero(counts)))
        scores += rarity * bm25.saturated(counts[threads].astype(float), relative_lengths)
    return scores


def chunk_texts(tx: Tx, chunk_ids: Sequence[int]) -> dict[int, str]:
    """Read the texts of chunks, by id. One that has been removed is left out."""
    return dict(tx.connection().execute(_TEXTS, {"ids": chunk_ids}).all())


def best_chunks(
    tx: Tx, scope_ids: Sequence[int], sources: Collection[Source], text: str, limit: int
) -> list[int]:
    """List the ids of the chunks that have most of a text's rarer words, best first.

    It needs no catalog, so a writer can use it inside its own transaction.
    """
    totals = select(func.sum(IndexTotals.chunks)).where(IndexTotals.scope_id.in_(scope_ids))
    chunk_count = int(tx.scalar(totals) or 0)
    # For each term: the ids of the chunks that hold it, and its rarity once for each of them.
    ids_by_term = []
    rarities_by_term = []
    for entries in postings.read(tx, scope_ids, query_terms(text)).values():
        chunk_ids = entries["chunk"][np.isin(entries["source"], list(sources))]
        ids_by_term.append(chunk_ids)
        rarities_by_term.append(np.full(len(chunk_ids), bm25.rarity(chunk_count, len(entries))))
    if not ids_by_term:
        return []

    # Add up the rarities of each distinct chunk.
    distinct_ids, positions = np.unique(np.concatenate(ids_by_term), return_inverse=True)
    scores = np.bincount(positions, np.concatenate(rarities_by_term))
    best_first = np.argsort(scores, kind="stable")[::-1]
    return [int(chunk_id) for chunk_id in distinct_ids[best_first[:limit]]]


def best_items(tx: Tx, scope_id: int, source: Source, text: str, limit: int) -> list[int]:
    """List the ids of the memories, proposals or other rows that `best_chunks` are cut from."""
    chunk_ids = best_chunks(tx, [scope_id], [source], text[:_CHARS_COMPARED], limit)
    rows = tx.execute(select(Chunk.id, Chunk.source_id).where(Chunk.id.in_(chunk_ids)))
    source_id_of = dict(rows.all())
    source_ids = [source_id_of[chunk_id] for chunk_id in chunk_ids if chunk_id in source_id_of]
    return list(dict.fromkeys(source_ids))
