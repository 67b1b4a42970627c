"""Match a question's terms against the keyword index, with BM25."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, select

from teamlore.common import bm25
from teamlore.common.tokens import query_terms
from teamlore.db.database import Tx
from teamlore.search import postings
from teamlore.search.arrays import Indexes, Scores
from teamlore.search.catalog import Catalog
from teamlore.search.models import Chunk, IndexTotals, Source
from teamlore.search.staging import NewChunk, Staged

_MAX_QUERY_CHARS = 2_000
# Higher than any real id, as the ids of staged chunks will be.
_FIRST_STAGED_ID = 2**62
_TEXTS = select(Chunk.id, Chunk.text).where(Chunk.id.in_(bindparam("ids")))
_FOUND_CHUNKS = _TEXTS.add_columns(Chunk.source, Chunk.source_id, Chunk.session_id)


@dataclass(frozen=True)
class TermMatch:
    """Where one term of a question occurs in a catalog."""

    term: str
    # The term's IDF (`bm25.rarity`), times its weight in the question.
    weighted_idf: float
    # The catalog positions (not ids) of the chunks that hold it. The arrays below match this one.
    chunks: Indexes
    # The term's part of each chunk's BM25, and how often it occurs there.
    scores: Scores
    counts: Scores


class FoundChunk(NamedTuple):
    """A chunk that is stored, or that this transaction has staged."""

    text: str
    source: Source
    source_id: int
    session_id: int | None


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
        weighted_idf = weight * bm25.idf(len(catalog.chunks), len(chunks))
        counts = entries["count"][is_known].astype(float)
        relative_lengths = entries["length"][is_known] / catalog.mean_chunk_length
        scores = weighted_idf * bm25.term_frequency_factor(counts, relative_lengths)
        matches.append(TermMatch(term, weighted_idf, chunks, scores, counts))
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
    mean_length = catalog.thread_length.mean()
    if mean_length == 0:
        # No thread has any term. Avoid dividing by zero.
        mean_length = 1
    relative_lengths = catalog.thread_length[threads] / mean_length
    scores = np.zeros(len(threads))
    for match in matches:
        matching_threads = catalog.thread_of_item[catalog.item_of_chunk[match.chunks]]
        # By thread: how often the term occurs in it.
        counts = np.bincount(matching_threads, weights=match.counts, minlength=thread_count)
        # Replace the term's IDF among chunks with its IDF among threads.
        chunk_idf = bm25.idf(len(catalog.chunks), len(match.chunks))
        thread_idf = bm25.idf(thread_count, int(np.count_nonzero(counts)))
        weight = match.weighted_idf / chunk_idf
        saturated_counts = bm25.term_frequency_factor(
            counts[threads].astype(float), relative_lengths
        )
        scores += weight * thread_idf * saturated_counts
    return scores


def chunk_texts(tx: Tx, chunk_ids: Sequence[int]) -> dict[int, str]:
    """Read the texts of chunks, by id. One that has been removed is left out."""
    return dict(tx.connection().execute(_TEXTS, {"ids": chunk_ids}).all())


def count_chunks(tx: Tx, scope_ids: Sequence[int]) -> int:
    """Count the scopes' chunks, of every source."""
    totals = select(func.sum(IndexTotals.chunks)).where(IndexTotals.scope_id.in_(scope_ids))
    return int(tx.scalar(totals) or 0)


def best_chunks(
    tx: Tx, scope_ids: Sequence[int], sources: Collection[Source], text: str, limit: int
) -> list[FoundChunk]:
    """List the chunks that have most of a text's rarer words, best first.

    It needs no catalog, so a writer can use it inside its own transaction. The chunks that it has
    staged count too.
    """
    staged = _staged_chunks(tx, scope_ids)
    chunk_ids = _best_chunk_ids(tx, scope_ids, sources, text, limit, staged)
    rows = tx.connection().execute(_FOUND_CHUNKS, {"ids": chunk_ids})
    stored = {row.id: row for row in rows}
    found = []
    for chunk_id in chunk_ids:
        # Another writer may have removed a chunk since its postings were read.
        if chunk := staged.get(chunk_id) or stored.get(chunk_id):
            source = Source(chunk.source)
            found.append(FoundChunk(chunk.text, source, chunk.source_id, chunk.session_id))
    return found


def best_items(tx: Tx, scope_id: int, source: Source, text: str, limit: int) -> list[int]:
    """List the ids of the memories, proposals or other rows that `best_chunks` are cut from."""
    chunks = best_chunks(tx, [scope_id], [source], text[:_MAX_QUERY_CHARS], limit)
    return list(dict.fromkeys(chunk.source_id for chunk in chunks))


def _best_chunk_ids(
    tx: Tx,
    scope_ids: Sequence[int],
    sources: Collection[Source],
    text: str,
    limit: int,
    staged: Mapping[int, NewChunk],
) -> list[int]:
    chunk_count = count_chunks(tx, scope_ids) + len(staged)
    # For each term: the ids of the chunks that hold it, and its IDF repeated once for each chunk.
    ids_by_term = []
    idfs_by_term = []
    for entries in _read_with_staged(tx, scope_ids, query_terms(text), staged):
        chunk_ids = entries["chunk"][np.isin(entries["source"], list(sources))]
        ids_by_term.append(chunk_ids)
        idf = bm25.idf(chunk_count, len(entries))
        idfs_by_term.append(np.full(len(chunk_ids), idf))
    if not ids_by_term:
        return []

    # A chunk's score is the sum of its terms' IDFs.
    distinct_ids, positions = np.unique(np.concatenate(ids_by_term), return_inverse=True)
    scores = np.bincount(positions, weights=np.concatenate(idfs_by_term))
    best_first = np.argsort(scores, kind="stable")[::-1]
    return [int(chunk_id) for chunk_id in distinct_ids[best_first[:limit]]]


def _staged_chunks(tx: Tx, scope_ids: Sequence[int]) -> dict[int, NewChunk]:
    staged = tx.deferred(Staged)
    chunks = [chunk for scope_id in scope_ids for chunk in staged.new_chunks(scope_id)]
    return dict(enumerate(chunks, start=_FIRST_STAGED_ID))


def _read_with_staged(
    tx: Tx, scope_ids: Sequence[int], terms: Collection[str], staged: Mapping[int, NewChunk]
) -> list[postings.Entries]:
    """Read each term's entries as they will be after the commit."""
    removed_ids = tx.deferred(Staged).removed_ids()
    stored = postings.read(tx, scope_ids, terms)
    entries_of_terms = []
    for term in terms:
        entries = postings.entries_of(
            (chunk_id, chunk.source, chunk.term_counts[term], chunk.term_counts.total())
            for chunk_id, chunk in staged.items()
            if term in chunk.term_counts
        )
        if term in stored:
            entries = np.concatenate([stored[term], entries])
        if removed_ids:
            entries = entries[np.isin(entries["chunk"], removed_ids, invert=True)]
        entries_of_terms.append(entries)
    return entries_of_terms
