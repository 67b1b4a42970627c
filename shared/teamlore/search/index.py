"""Keep the keyword index, in the transaction that writes the text."""

import struct
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, delete, insert, select, update

from teamlore.db.database import Tx, upsert
from teamlore.ids import digest
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Embed
from teamlore.search import tokens
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, IndexTotals, Posting, Source

# Chunk id, the term's count in it, its length in terms, its source.
ENTRY = struct.Struct("<qHHB")
_INSERT_CHUNKS = insert(Chunk).returning(Chunk.id)
_INSERT_POSTINGS = insert(Posting)


class Document(NamedTuple):
    source: Source
    source_id: int
    text: str


def lock_scope(tx: Tx, scope_id: int) -> None:
    _adjust_totals(tx, scope_id, 0, 0)


def add(
    tx: Tx, scope_id: int, documents: Sequence[Document], terms: ledger.Terms | None = None
) -> None:
    """Index documents of one source, and ask for their vectors."""
    pieces = [(document, text) for document in documents for text in chunks(document.text)]
    if not pieces:
        return
    counts = [Counter(tokens.terms(text)) for _, text in pieces]
    _adjust_totals(tx, scope_id, len(pieces), sum(count.total() for count in counts))
    source, terms = documents[0].source, terms or ledger.Terms()
    chunk_ids = _insert_chunks(tx, scope_id, source, pieces, terms.batch_id)

    entries: defaultdict[str, bytearray] = defaultdict(bytearray)
    for chunk_id, count in zip(chunk_ids, counts, strict=True):
        length = count.total()
        for term, occurrences in count.items():
            entries[term] += ENTRY.pack(chunk_id, occurrences, length, source)
    rows = [
        {
            "scope_id": scope_id,
            "term": term,
            "first_chunk_id": chunk_ids[0],
            "entries": bytes(packed),
        }
        for term, packed in sorted(entries.items())
    ]
    if rows:
        tx.connection().execute(_INSERT_POSTINGS, rows)
    if tx.settings.embeds:
        ledger.request(tx, Embed(), ledger.Terms(lane=terms.lane), scope_id=scope_id)


def remove(tx: Tx, scope_id: int, source: Source, source_id: int) -> None:
    lock_scope(tx, scope_id)
    removed = tx.execute(
        delete(Chunk).filter_by(source=source, source_id=source_id).returning(Chunk.id, Chunk.text)
    ).all()
    for chunk_id, text in removed:
        chunk_terms = tokens.terms(text)
        _adjust_totals(tx, scope_id, -1, -len(chunk_terms))
        for term in set(chunk_terms):
            _remove_entry(tx, scope_id, term, chunk_id)


def _insert_chunks(
    tx: Tx,
    scope_id: int,
    source: Source,
    pieces: Sequence[tuple[Document, str]],
    batch_id: str | None,
) -> Sequence[int]:
    rows = [
        {
            "scope_id": scope_id,
            "source": source.value,
            "source_id": document.source_id,
            "text": text,
            "content_hash": digest(text),
            "batch_id": batch_id,
        }
        for document, text in pieces
    ]
    # Ids rise in the order of the rows. Asking for an ordered RETURNING is slow on SQLite.
    return sorted(tx.connection().scalars(_INSERT_CHUNKS, rows))


def _remove_entry(tx: Tx, scope_id: int, term: str, chunk_id: int) -> None:
    of_term = (Posting.scope_id == scope_id, Posting.term == term)
    row = tx.execute(
        select(Posting.first_chunk_id, Posting.entries)
        .where(*of_term, Posting.first_chunk_id <= chunk_id)
        .order_by(Posting.first_chunk_id.desc())
        .limit(1)
    ).first()
    if row is None:
        return
    kept = b"".join(
        ENTRY.pack(*entry) for entry in ENTRY.iter_unpack(row[1]) if entry[0] != chunk_id
    )
    statement = update(Posting).values(entries=kept) if kept else delete(Posting)
    tx.rows_changed(statement.where(*of_term, Posting.first_chunk_id == row[0]))


def _adjust_totals(tx: Tx, scope_id: int, chunk_count: int, term_count: int) -> None:
    tx.rows_changed(
        _adjusting(tx.on_sqlite), scope_id=scope_id, chunks=chunk_count, terms=term_count
    )


@cache
def _adjusting(on_sqlite: bool) -> Executable:
    new = upsert(IndexTotals, on_sqlite)
    return new.on_conflict_do_update(
        index_elements=[IndexTotals.scope_id],
        set_={
            "chunks": IndexTotals.chunks + new.excluded.chunks,
            "terms": IndexTotals.terms + new.excluded.terms,
        },
    )
