"""Collect a transaction's changes to the index, and write them just before it commits.

Writing takes the scope's row in `index_totals`, and only then chunk ids, so a scope's ids commit
in order. Until that last step, writers to one scope do not wait for each other.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, func, insert, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx, upsert
from teamlore.jobs import ledger
from teamlore.jobs.models import Lane
from teamlore.jobs.payloads import Embed
from teamlore.search import postings
from teamlore.search.models import Chunk, IndexTotals, Source

# More than this is written early. Terms can take a hundred times the memory of their text, and
# PostgreSQL ends a transaction that sends nothing for a while. A batch of `ingest` usually fits.
_MAX_STAGED_CHARS = 600_000
_MAX_STAGED_TERMS = 60_000

# A scope's lock is an advisory lock with two keys: this and its id. An erasure's gate uses 1.
SCOPE_LOCKS = 2
_LOCK_SCOPE = select(func.pg_advisory_xact_lock(SCOPE_LOCKS, bindparam("locked_scope")))
_INSERT_CHUNKS = insert(Chunk).returning(Chunk.id)


class NewChunk(NamedTuple):
    """A chunk that has no id yet."""

    text: str
    source: Source
    source_id: int
    session_id: int | None
    term_counts: Counter[str]
    # Its row in `chunks`.
    columns: dict[str, object]


class Removal(NamedTuple):
    """Chunks that are deleted, but are still in the postings and the totals."""

    chunk_ids: list[int]
    terms: Collection[str]
    term_total: int


@dataclass
class _ScopeChanges:
    new_chunks: list[NewChunk] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)


class Staged:
    """What one transaction has yet to write to the index. Get it with `tx.deferred(Staged)`."""

    def __init__(self) -> None:
        self._changes: defaultdict[int, _ScopeChanges] = defaultdict(_ScopeChanges)
        self._locked_scope_ids: set[int] = set()
        self._embedding_lanes: dict[int, str] = {}
        self._chars = 0
        self._terms = 0

    def lock(self, tx: Tx, scope_id: int) -> None:
        """Take a scope's lock, and have the commit raise the scope's revision."""
        tx.flush()
        self._changes.setdefault(scope_id, _ScopeChanges())
        if tx.on_sqlite or scope_id in self._locked_scope_ids:
            return
        tx.connection().execute(_LOCK_SCOPE, {"locked_scope": scope_id})
        # Going back to a savepoint would release it.
        if not tx.in_nested_transaction():
            self._locked_scope_ids.add(scope_id)

    def new_chunks(self, scope_id: int) -> list[NewChunk]:
        changes = self._changes.get(scope_id)
        return changes.new_chunks if changes else []

    def removed_ids(self) -> list[int]:
        removed_ids = []
        for changes in self._changes.values():
            for removal in changes.removals:
                removed_ids += removal.chunk_ids
        return removed_ids

    def add(self, tx: Tx, scope_id: int, chunk: NewChunk) -> None:
        self._changes[scope_id].new_chunks.append(chunk)
        self._write_early_if_full(tx, len(chunk.text), len(chunk.term_counts))

    def remove(self, tx: Tx, scope_id: int, removal: Removal, chars: int) -> None:
        self._changes[scope_id].removals.append(removal)
        self._write_early_if_full(tx, chars, len(removal.terms))

    def discard(self, scope_id: int, source: Source, source_ids: Collection[int]) -> None:
        """Drop the new chunks of these rows."""
        changes = self._changes[scope_id]
        changes.new_chunks = [
            chunk
            for chunk in changes.new_chunks
            if chunk.source != source or chunk.source_id not in source_ids
        ]

    def request_vectors(self, scope_id: int, lane: str) -> None:
        if self._embedding_lanes.get(scope_id) != Lane.LIVE:
            self._embedding_lanes[scope_id] = lane

    def write(self, tx: Tx) -> None:
        self._write_changes(tx)
        # A request locks the scope's one waiting job, so it comes last too.
        for scope_id, lane in sorted(self._embedding_lanes.items()):
            ledger.request(tx, Embed(), ledger.JobOptions(lane=lane), scope_id=scope_id)

    def write_early(self, tx: Tx) -> None:
        """Write what is staged now. Other writers to those scopes then wait for this commit."""
        # The transaction may still need these locks, which come before the totals in the order.
        for scope_id in sorted(self._changes):
            self.lock(tx, scope_id)
        self._write_changes(tx)

    def _write_early_if_full(self, tx: Tx, added_chars: int, added_terms: int) -> None:
        self._chars += added_chars
        self._terms += added_terms
        if self._chars >= _MAX_STAGED_CHARS or self._terms >= _MAX_STAGED_TERMS:
            self.write_early(tx)

    def _write_changes(self, tx: Tx) -> None:
        for scope_id in sorted(self._changes):
            _write_scope(tx, scope_id, self._changes.pop(scope_id))
        self._chars = 0
        self._terms = 0


def _write_scope(tx: Tx, scope_id: int, changes: _ScopeChanges) -> None:
    new_chunks = changes.new_chunks
    new_entries = postings.NewEntries((chunk.source, chunk.term_counts) for chunk in new_chunks)
    added_terms = sum(chunk.term_counts.total() for chunk in new_chunks)
    removed_terms = sum(removal.term_total for removal in changes.removals)
    removed_count = sum(len(removal.chunk_ids) for removal in changes.removals)

    # From here on, the scope's other writers wait.
    tx.execute_and_count(
        _add_to_totals(tx.on_sqlite),
        scope_id=scope_id,
        chunks=len(new_chunks) - removed_count,
        terms=added_terms - removed_terms,
        removals=removed_count,
    )
    for removal in changes.removals:
        postings.remove(tx, scope_id, removal.terms, removal.chunk_ids)
    if new_chunks:
        rows = [chunk.columns for chunk in new_chunks]
        # Ids rise in the order of the rows. Asking for an ordered RETURNING is slow on SQLite.
        chunk_ids = sorted(tx.connection().scalars(_INSERT_CHUNKS, rows))
        postings.add(tx, scope_id, new_entries.with_ids(chunk_ids), chunk_ids[0])


@cache
def _add_to_totals(on_sqlite: bool) -> Executable:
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
