"""Update the keyword index, in the transaction that writes the text.

The changes are staged, and `staging.py` writes them when the transaction commits.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, delete, select

from teamlore.common import tokens
from teamlore.db.database import Tx, in_batches
from teamlore.ids import digest
from teamlore.jobs import ledger
from teamlore.search.chunking import chunks
from teamlore.search.models import Chunk, Posting, Source, Standing, Trait
from teamlore.search.periods import TIME_TERMS
from teamlore.search.staging import NewChunk, Removal, Staged

_CHUNKS_REMOVED_AT_ONCE = 500
# Their rows are guarded by their session's lock. Those of other sources need the scope's.
_SOURCES_OF_A_SESSION = (Source.EVIDENCE, Source.CHECKPOINT)

_LONG_RUN = re.compile(r"(?<![\w+/#])[A-Za-z0-9+/]{256,}+(?!\w)")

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


def lock_scope(tx: Tx, scope_id: int) -> None:
    """Lock a scope's memories and proposals until the commit. It counts as a change of the scope.

    Writers of turns and checkpoints do not wait for this lock.
    """
    tx.deferred(Staged).lock(tx, scope_id)


def write_early(tx: Tx) -> None:
    """Write the changes so far, so that the transaction can read them from the index's tables."""
    tx.deferred(Staged).write_early(tx)


def add(
    tx: Tx, scope_id: int, documents: Sequence[Document], options: ledger.JobOptions | None = None
) -> None:
    """Index documents, and ask for their vectors."""
    options = options or ledger.JobOptions()
    if any(document.source not in _SOURCES_OF_A_SESSION for document in documents):
        lock_scope(tx, scope_id)
    staged = tx.deferred(Staged)
    for document in documents:
        for text in chunks(document.text):
            staged.add(tx, scope_id, _new_chunk(document, text, scope_id, options))
            if tx.settings.embeds:
                staged.request_vectors(scope_id, options.lane)


def remove(tx: Tx, scope_id: int, source: Source, *source_ids: int) -> list[int]:
    """Take rows of one source out of the index, and return the ids of their stored chunks."""
    lock_scope(tx, scope_id)
    staged = tx.deferred(Staged)
    staged.discard(scope_id, source, set(source_ids))
    removed_ids: list[int] = []
    for batch in in_batches(source_ids):
        parameters = {"of_source": source.value, "ids": batch}
        deleted = tx.connection().execute(_DELETE_CHUNKS, parameters)
        oldest_first = sorted(deleted, key=lambda chunk: chunk.id)
        for group in in_batches(oldest_first, _CHUNKS_REMOVED_AT_ONCE):
            staged.remove(tx, scope_id, _removal(group), sum(len(chunk.text) for chunk in group))
        removed_ids += [chunk.id for chunk in oldest_first]
    return removed_ids


def has_only(tx: Tx, scope_id: int, chunk_ids: Collection[int]) -> bool:
    """Say whether these are all of a scope's chunks. No other can be added until the commit."""
    lock_scope(tx, scope_id)
    write_early(tx)
    stored_ids = tx.scalars(select(Chunk.id).filter_by(scope_id=scope_id)).all()
    return all(chunk_id in chunk_ids for chunk_id in stored_ids)


def clear(tx: Tx, scope_id: int) -> list[int]:
    """Take a whole scope out of the index, and return the ids of its chunks."""
    lock_scope(tx, scope_id)
    write_early(tx)
    tx.execute_and_count(delete(Posting).filter_by(scope_id=scope_id))
    deletion = delete(Chunk).filter_by(scope_id=scope_id).returning(Chunk.id, Chunk.term_count)
    deleted = tx.connection().execute(deletion).all()
    chunk_ids = [chunk.id for chunk in deleted]
    if chunk_ids:
        term_total = sum(chunk.term_count for chunk in deleted)
        removal = Removal(chunk_ids, terms=(), term_total=term_total)
        tx.deferred(Staged).remove(tx, scope_id, removal, chars=0)
    return chunk_ids


def _removal(deleted: Sequence[Row[*tuple[Any, ...]]]) -> Removal:
    terms: set[str] = set()
    for chunk in deleted:
        # With those of base64, since the first release indexed it.
        terms.update(tokens.terms(chunk.text))
    term_total = sum(chunk.term_count for chunk in deleted)
    return Removal([chunk.id for chunk in deleted], terms, term_total)


def _new_chunk(
    document: Document, text: str, scope_id: int, options: ledger.JobOptions
) -> NewChunk:
    term_counts = Counter(tokens.terms(_without_base64(text)))
    columns: dict[str, object] = {
        "scope_id": scope_id,
        "batch_id": options.batch_id,
        "source": document.source.value,
        "source_id": document.source_id,
        "text": text,
        "content_hash": digest(text),
        "session_id": document.session_id,
        "speaker": document.speaker,
        "unix_time": int(document.at.timestamp()),
        "standing": document.standing.value,
        "importance": document.importance,
        "traits": _traits(text, term_counts).value,
        "term_count": term_counts.total(),
    }
    return NewChunk(
        text, document.source, document.source_id, document.session_id, term_counts, columns
    )


def _without_base64(text: str) -> str:
    """Drop encoded data, whose many parts nobody searches for. No other word's terms change."""
    if not text.isascii():
        # An accent beside the data could be part of its word.
        return text
    return _LONG_RUN.sub(lambda run: " " if _is_base64(run[0]) else run[0], text)


def _is_base64(run: str) -> bool:
    # A long path has no plus, and a URL's query seldom has a slash.
    return "+" in run and "/" in run and not run.islower()


def _traits(text: str, terms: Collection[str]) -> Trait:
    traits = Trait(0)
    if "?" in text or "？" in text:
        traits |= Trait.ASKS
    if not TIME_TERMS.isdisjoint(terms):
        traits |= Trait.TELLS_TIME
    return traits
