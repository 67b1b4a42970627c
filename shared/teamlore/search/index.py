"""Update the keyword index, in the transaction that writes the text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, delete, insert

from teamlore.common import tokens
from teamlore.db.clock import db_now
from teamlore.db.database import Tx, in_batches, upsert
from teamlore.ids import digest
from teamlore.jobs import ledger
from teamlore.jobs.payloads import Embed
from teamlore.search import postings
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, IndexTotals, Posting, Source, Standing, Trait
from teamlore.search.periods import TIME_TERMS

# Text is tokenised in groups of at most this size. Terms can take a hundred times its memory,
# and PostgreSQL ends a transaction that sends nothing for a while.
_CHARS_AT_ONCE = 256_000
_TERMS_AT_ONCE = 30_000
_CHUNKS_REMOVED_AT_ONCE = 500

_LONG_RUN = re.compile(r"(?<![\w+/#])[A-Za-z0-9+/]{256,}+(?!\w)")

_INSERT_CHUNKS = insert(Chunk).returning(Chunk.id)
_DELETE_CHUNKS = (
    delete(Chunk)
    .where(Chunk.source == bindparam("of_source"), Chunk.source_id.in_(bindparam("ids")))
    .returning(Chunk.id, Chunk.text, Chunk.term_count)
)


class Document(NamedTuple):
    """A text to index, with what ranking needs to know about it."""

    source: Source
    # The id of its row in the source's table.
    source_id: int
    text: str
    standing: Standing
    speaker: str
    at: datetime
    session_id: int | None = None
    importance: int = 0


class _Piece(NamedTuple):
    """A chunk that is not stored yet."""

    document: Document
    text: str
    term_counts: Counter[str]


def lock_scope(tx: Tx, scope_id: int) -> None:
    """Lock a scope's index until the commit. This also counts as a change of the scope."""
    _adjust_totals(tx, scope_id)


def add(
    tx: Tx, scope_id: int, documents: Sequence[Document], options: ledger.JobOptions | None = None
) -> None:
    """Index documents of one source, and ask for their vectors."""
    options = options or ledger.JobOptions()
    has_added = False
    for pieces in _groups_of_pieces(documents):
        _add_pieces(tx, scope_id, pieces, options.batch_id)
        has_added = True
    if has_added and tx.settings.embeds:
        ledger.request(tx, Embed(), ledger.JobOptions(lane=options.lane), scope_id=scope_id)


def _groups_of_pieces(documents: Sequence[Document]) -> Iterator[list[_Piece]]:
    group = []
    group_chars = 0
    group_terms = 0
    for document in documents:
        for text in chunks(document.text):
            term_counts = Counter(tokens.terms(_without_base64(text)))
            group.append(_Piece(document, text, term_counts))
            group_chars += len(text)
            group_terms += len(term_counts)
            if group_chars >= _CHARS_AT_ONCE or group_terms >= _TERMS_AT_ONCE:
                yield group
                group = []
                group_chars = 0
                group_terms = 0
    if group:
        yield group


def _without_base64(text: str) -> str:
    """Drop encoded data, whose many parts nobody searches for. No other word's terms change."""
    if not text.isascii():
        # An accent beside the data could be part of its word.
        return text
    return _LONG_RUN.sub(lambda run: " " if _is_base64(run[0]) else run[0], text)


def _is_base64(run: str) -> bool:
    # A long path has no plus, and a URL's query seldom has a slash.
    return "+" in run and "/" in run and not run.islower()


def _add_pieces(tx: Tx, scope_id: int, pieces: list[_Piece], batch_id: str | None) -> None:
    term_counts = [piece.term_counts for piece in pieces]
    term_total = sum(counts.total() for counts in term_counts)
    _adjust_totals(tx, scope_id, chunk_change=len(pieces), term_change=term_total)
    rows = [_chunk_row(piece, scope_id, batch_id) for piece in pieces]
    # Ids rise in the order of the rows. Asking for an ordered RETURNING is slow on SQLite.
    chunk_ids = sorted(tx.connection().scalars(_INSERT_CHUNKS, rows))
    postings.add(tx, scope_id, pieces[0].document.source, chunk_ids, term_counts)


def remove(tx: Tx, scope_id: int, source: Source, *source_ids: int) -> list[int]:
    """Take rows of one source out of the index, and return the ids of their chunks."""
    lock_scope(tx, scope_id)
    removed_ids: list[int] = []
    for batch in in_batches(source_ids):
        parameters = {"of_source": source.value, "ids": batch}
        removed = tx.connection().execute(_DELETE_CHUNKS, parameters).all()
        if removed:
            _record_removal(tx, scope_id, len(removed), sum(chunk.term_count for chunk in removed))
        texts_by_id = {chunk.id: chunk.text for chunk in removed}
        chunk_ids = sorted(texts_by_id)
        for start in range(0, len(chunk_ids), _CHUNKS_REMOVED_AT_ONCE):
            group = chunk_ids[start : start + _CHUNKS_REMOVED_AT_ONCE]
            _remove_terms(tx, scope_id, {chunk_id: texts_by_id[chunk_id] for chunk_id in group})
        removed_ids += chunk_ids
    return removed_ids


def _remove_terms(tx: Tx, scope_id: int, texts_by_id: dict[int, str]) -> None:
    terms: set[str] = set()
    for text in texts_by_id.values():
        # With those of base64, since the first release indexed it.
        terms.update(tokens.terms(text))
    postings.remove(tx, scope_id, terms, list(texts_by_id))


def clear(tx: Tx, scope_id: int) -> list[int]:
    """Take a whole scope out of the index, and return the ids of its chunks."""
    lock_scope(tx, scope_id)
    tx.execute_and_count(delete(Posting).filter_by(scope_id=scope_id))
    deletion = delete(Chunk).filter_by(scope_id=scope_id).returning(Chunk.id, Chunk.term_count)
    removed = tx.connection().execute(deletion).all()
    _record_removal(tx, scope_id, len(removed), sum(term_count for _, term_count in removed))
    return [chunk_id for chunk_id, _ in removed]


def _chunk_row(piece: _Piece, scope_id: int, batch_id: str | None) -> dict[str, object]:
    document = piece.document
    return {
        "scope_id": scope_id,
        "batch_id": batch_id,
        "source": document.source.value,
        "source_id": document.source_id,
        "text": piece.text,
        "content_hash": digest(piece.text),
        "session_id": document.session_id,
        "speaker": document.speaker,
        "unix_time": int(document.at.timestamp()),
        "standing": document.standing.value,
        "importance": document.importance,
        "traits": _traits(piece).value,
        "term_count": piece.term_counts.total(),
    }


def _traits(piece: _Piece) -> Trait:
    traits = Trait(0)
    if "?" in piece.text or "？" in piece.text:
        traits |= Trait.ASKS
    if not TIME_TERMS.isdisjoint(piece.term_counts):
        traits |= Trait.TELLS_TIME
    return traits


def _record_removal(tx: Tx, scope_id: int, chunk_count: int, term_count: int) -> None:
    _adjust_totals(
        tx, scope_id, chunk_change=-chunk_count, term_change=-term_count, removals=chunk_count
    )


def _adjust_totals(
    tx: Tx, scope_id: int, *, chunk_change: int = 0, term_change: int = 0, removals: int = 0
) -> None:
    """Add to a scope's totals. Writing their row is what takes the scope's lock."""
    tx.execute_and_count(
        _totals_upsert(tx.on_sqlite),
        scope_id=scope_id,
        chunks=chunk_change,
        terms=term_change,
        removals=removals,
    )


@cache
def _totals_upsert(on_sqlite: bool) -> Executable:
    insertion = upsert(IndexTotals, on_sqlite).values(changed_at=db_now())
    # `excluded` is SQL's name for the row that the INSERT tried to add.
    change = insertion.excluded
    return insertion.on_conflict_do_update(
        index_elements=[IndexTotals.scope_id],
        set_={
            "chunks": IndexTotals.chunks + change.chunks,
            "terms": IndexTotals.terms + change.terms,
            "removals": IndexTotals.removals + change.removals,
            "revision": IndexTotals.revision + 1,
            "changed_at": change.changed_at,
        },
    )
