"""Keep the keyword index, in the transaction that writes the text."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Executable, bindparam, delete, insert

from teamlore.common import tokens
from teamlore.db.clock import db_now
from teamlore.db.database import Tx, in_batches, upsert
from teamlore.ids import digest
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Embed
from teamlore.search import postings
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, IndexTotals, Posting, Source, Standing, Trait
from teamlore.search.periods import TIME_TERMS

_INSERT_CHUNKS = insert(Chunk).returning(Chunk.id)
_DELETE_CHUNKS = (
    delete(Chunk)
    .where(Chunk.source == bindparam("of_source"), Chunk.source_id.in_(bindparam("ids")))
    .returning(Chunk.id, Chunk.text)
)
_TOTALS = ("chunks", "terms", "removals")


class Document(NamedTuple):
    source: Source
    source_id: int
    text: str
    standing: Standing
    speaker: str
    at: datetime
    session_id: int | None = None
    importance: int = 0


def lock_scope(tx: Tx, scope_id: int) -> None:
    _adjust_totals(tx, scope_id, 0, 0)


def add(
    tx: Tx, scope_id: int, documents: Sequence[Document], terms: ledger.JobOptions | None = None
) -> None:
    """Index documents of one source, and ask for their vectors."""
    pieces = [(document, text) for document in documents for text in chunks(document.text)]
    if not pieces:
        return
    counts = [Counter(tokens.terms(text)) for _, text in pieces]
    _adjust_totals(tx, scope_id, len(pieces), sum(count.total() for count in counts))
    terms = terms or ledger.JobOptions()
    rows = [
        _chunk_row(document, text, count) | {"scope_id": scope_id, "batch_id": terms.batch_id}
        for (document, text), count in zip(pieces, counts, strict=True)
    ]
    # Ids rise in the order of the rows. Asking for an ordered RETURNING is slow on SQLite.
    chunk_ids = sorted(tx.connection().scalars(_INSERT_CHUNKS, rows))
    postings.add(tx, scope_id, documents[0].source, chunk_ids, counts)
    if tx.settings.embeds:
        ledger.request(tx, Embed(), ledger.JobOptions(lane=terms.lane), scope_id=scope_id)


def remove(tx: Tx, scope_id: int, source: Source, *source_ids: int) -> list[int]:
    """Returns the ids of the chunks that went."""
    lock_scope(tx, scope_id)
    gone: list[int] = []
    for batch in in_batches(source_ids):
        parameters = {"of_source": source.value, "ids": batch}
        if removed := tx.connection().execute(_DELETE_CHUNKS, parameters).all():
            chunk_ids = [chunk_id for chunk_id, _ in removed]
            terms = [term for _, text in removed for term in tokens.terms(text)]
            _adjust_totals(tx, scope_id, -len(removed), -len(terms), removals=len(removed))
            postings.remove(tx, scope_id, set(terms), chunk_ids)
            gone += chunk_ids
    return gone


def clear(tx: Tx, scope_id: int) -> list[int]:
    """Remove a whole scope. Returns the ids of its chunks."""
    lock_scope(tx, scope_id)
    tx.rows_changed(delete(Posting).filter_by(scope_id=scope_id))
    doomed = delete(Chunk).filter_by(scope_id=scope_id).returning(Chunk.id, Chunk.term_count)
    lengths = dict(tx.connection().execute(doomed).all())
    _adjust_totals(tx, scope_id, -len(lengths), -sum(lengths.values()), removals=len(lengths))
    return list(lengths)


def _chunk_row(document: Document, text: str, count: Counter[str]) -> dict[str, Any]:
    asks, tells_time = "?" in text or "？" in text, not TIME_TERMS.isdisjoint(count)
    return {
        "source": document.source.value,
        "source_id": document.source_id,
        "text": text,
        "content_hash": digest(text),
        "session_id": document.session_id,
        "speaker": document.speaker,
        "unix_time": int(document.at.timestamp()),
        "standing": document.standing.value,
        "importance": document.importance,
        "traits": Trait.ASKS.value * asks + Trait.TELLS_TIME.value * tells_time,
        "term_count": count.total(),
    }


def _adjust_totals(
    tx: Tx, scope_id: int, chunk_count: int, term_count: int, removals: int = 0
) -> None:
    changes = dict(zip(_TOTALS, (chunk_count, term_count, removals), strict=True))
    tx.rows_changed(_adjusting(tx.on_sqlite), scope_id=scope_id, **changes)


@cache
def _adjusting(on_sqlite: bool) -> Executable:
    new = upsert(IndexTotals, on_sqlite).values(changed_at=db_now())
    return new.on_conflict_do_update(
        index_elements=[IndexTotals.scope_id],
        set_={name: getattr(IndexTotals, name) + new.excluded[name] for name in _TOTALS}
        | {"revision": IndexTotals.revision + 1, "changed_at": new.excluded.changed_at},
    )
