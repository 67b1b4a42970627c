"""Match a question's terms against a catalog, with BM25."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select

from teamlore.common import bm25
from teamlore.common.tokens import query_terms
from teamlore.db.database import Tx
from teamlore.search import postings
from teamlore.search.catalog import Catalog, Indexes
from teamlore.search.models import Chunk, IndexTotals, Source
from teamlore.search.postings import Entries

Scores = NDArray[np.float64]

_LONGEST_PROBE = 2_000


@dataclass(frozen=True)
class TermMatch:
    term: str
    rarity: float
    # Positions in the catalog, with each chunk's score and count.
    chunks: Indexes
    scores: Scores
    counts: Scores


def match_terms(
    catalog: Catalog, found: Mapping[str, Entries], weights: Mapping[str, float]
) -> list[TermMatch]:
    matches = []
    for term, weight in weights.items():
        if (entries := found.get(term)) is None:
            continue
        chunks, held = catalog.positions(entries["chunk"])
        if len(chunks):
            rarity = weight * bm25.rarity(len(catalog.rows), len(chunks))
            counts = entries["count"][held].astype(float)
            lengths = entries["length"][held] / catalog.mean_length
            matches.append(
                TermMatch(term, rarity, chunks, rarity * bm25.saturated(counts, lengths), counts)
            )
    return matches


def chunk_scores(catalog: Catalog, matches: Sequence[TermMatch]) -> Scores:
    scores = np.zeros(len(catalog.rows))
    for match in matches:
        scores[match.chunks] += match.scores
    return scores


def thread_scores(catalog: Catalog, matches: Sequence[TermMatch], threads: Indexes) -> Scores:
    """BM25 with each whole conversation as one document."""
    total, scores = len(catalog.thread_length), np.zeros(len(threads))
    lengths = catalog.thread_length[threads] / (catalog.thread_length.mean() or 1)
    for match in matches:
        counts = np.bincount(catalog.thread[catalog.item_of[match.chunks]], match.counts, total)
        weight = match.rarity / bm25.rarity(len(catalog.rows), len(match.chunks))
        rarity = weight * bm25.rarity(total, int(np.count_nonzero(counts)))
        scores += rarity * bm25.saturated(counts[threads].astype(float), lengths)
    return scores


def best_chunks(
    tx: Tx, scope_ids: Sequence[int], sources: Collection[Source], text: str, limit: int
) -> list[int]:
    """The ids of the chunks with most of a text's rarer words. For writers: it needs no catalog."""
    in_scopes = select(func.sum(IndexTotals.chunks)).where(IndexTotals.scope_id.in_(scope_ids))
    total, chunk_ids, scores = int(tx.scalar(in_scopes) or 0), [], []
    for entries in postings.read(tx, scope_ids, query_terms(text)).values():
        chunk_ids.append(entries["chunk"][np.isin(entries["source"], list(sources))])
        scores.append(np.full(len(chunk_ids[-1]), bm25.rarity(total, len(entries))))
    if not chunk_ids:
        return []
    distinct, positions = np.unique(np.concatenate(chunk_ids), return_inverse=True)
    sums = np.bincount(positions, np.concatenate(scores))
    return [int(chunk_id) for chunk_id in distinct[np.argsort(sums, kind="stable")[::-1][:limit]]]


def best_items(tx: Tx, scope_id: int, source: Source, text: str, limit: int) -> list[int]:
    """Like `best_chunks`, but the ids of the rows that they are cut from."""
    chunk_ids = best_chunks(tx, [scope_id], [source], text[:_LONGEST_PROBE], limit)
    owners = dict(
        tx.execute(select(Chunk.id, Chunk.source_id).where(Chunk.id.in_(chunk_ids))).all()
    )
    return list(dict.fromkeys(owners[each] for each in chunk_ids if each in owners))
