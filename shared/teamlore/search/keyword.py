"""Rank chunks by BM25."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.search.models import IndexTotals, Posting, Source
from teamlore.search.tokens import query_terms

# The layout of `index.ENTRY`.
_ENTRY = np.dtype([("chunk", "<i8"), ("count", "<u2"), ("length", "<u2"), ("source", "u1")])
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def best_chunks(
    tx: Tx, scope_ids: Sequence[int], sources: Collection[Source], query: str, limit: int
) -> dict[int, float]:
    """Scores by chunk id, best first."""
    postings: defaultdict[str, list[bytes]] = defaultdict(list)
    for term, packed in tx.connection().execute(
        select(Posting.term, Posting.entries).where(
            Posting.scope_id.in_(scope_ids), Posting.term.in_(query_terms(query))
        )
    ):
        postings[term].append(packed)
    chunk_count, term_count = tx.execute(
        select(func.sum(IndexTotals.chunks), func.sum(IndexTotals.terms)).where(
            IndexTotals.scope_id.in_(scope_ids)
        )
    ).one()
    if not postings or not term_count:
        return {}

    mean_length = float(term_count / chunk_count)
    chunk_ids, scores = [], []
    for blocks in postings.values():
        entries = np.frombuffer(b"".join(blocks), _ENTRY)
        rarity = math.log1p((max(chunk_count - len(entries), 0) * 2 + 1) / (len(entries) * 2 + 1))
        entries = entries[np.isin(entries["source"], list(sources))]
        damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * entries["length"] / mean_length
        counts = entries["count"].astype(float)
        chunk_ids.append(entries["chunk"])
        scores.append(rarity * counts * (_SATURATION + 1) / (counts + _SATURATION * damping))

    distinct, positions = np.unique(np.concatenate(chunk_ids), return_inverse=True)
    totals = np.bincount(positions, weights=np.concatenate(scores))
    # Among equals the newer chunk comes first.
    best = np.argsort(totals, kind="stable")[::-1][:limit]
    return dict(zip(distinct[best].tolist(), totals[best].tolist(), strict=True))
