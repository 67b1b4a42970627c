"""Keep catalogs between searches, and bring them up to date from SQL."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, select

from teamlore.db.database import Tx
from teamlore.search.catalog import CHUNK_RECORD, Catalog, ChunkRecords
from teamlore.search.models import Chunk, IndexTotals, Source

_MAX_CATALOGS = 256
_MAX_CACHED_CHUNKS = 1_500_000
_ROWS_AT_ONCE = 5_000

# The statements are built once, because searches run them.
_TOTALS = select(IndexTotals.scope_id, IndexTotals.chunks, IndexTotals.removals).where(
    IndexTotals.scope_id.in_(bindparam("scope_ids"))
)
_CHUNK_IDS = select(Chunk.id).where(
    Chunk.scope_id == bindparam("scope_id"), Chunk.source.in_(bindparam("sources"))
)
# The columns are in the order of `CHUNK_RECORD`.
_NEW_CHUNKS = _CHUNK_IDS.add_columns(
    Chunk.scope_id,
    Chunk.source_id,
    func.coalesce(Chunk.session_id, 0),
    Chunk.unix_time,
    Chunk.source,
    Chunk.standing,
    Chunk.importance,
    Chunk.traits,
    Chunk.term_count,
    Chunk.speaker,
).where(Chunk.id > bindparam("after"))


class _Version(NamedTuple):
    """How many chunks were ever added to a scope, and removed. Any change raises one of them."""

    added: int
    removed: int


class _Cached(NamedTuple):
    catalog: Catalog
    # By scope id, as of when the catalog was read.
    versions: Mapping[int, _Version]


class CatalogCache:
    """An LRU cache of catalogs. Each is checked against SQL on every use."""

    def __init__(self) -> None:
        # By scope ids and sources. The most recently used is at the end.
        self._cached: OrderedDict[tuple[frozenset[int], frozenset[Source]], _Cached] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, tx: Tx, scope_ids: Sequence[int], sources: Collection[Source]) -> Catalog:
        """Return the catalog of these scopes and sources. Only changed scopes are read."""
        key = (frozenset(scope_ids), frozenset(sources))
        versions = _read_versions(tx, scope_ids)
        with self._lock:
            cached = self._cached.get(key)
            if cached and cached.versions == versions:
                self._cached.move_to_end(key)
                return cached.catalog

        if cached is None or _was_restored(cached.versions, versions):
            cached = _Cached(Catalog(np.zeros(0, CHUNK_RECORD), speakers=[]), versions={})
        catalog = _catch_up(tx, cached, versions, [int(source) for source in sources])

        with self._lock:
            self._cached[key] = _Cached(catalog, versions)
            while self._is_too_large():
                self._cached.popitem(last=False)
        return catalog

    def _is_too_large(self) -> bool:
        if len(self._cached) > _MAX_CATALOGS:
            return True
        chunk_count = sum(len(cached.catalog.chunks) for cached in self._cached.values())
        # One catalog stays, however large it is.
        return len(self._cached) > 1 and chunk_count > _MAX_CACHED_CHUNKS


def _read_versions(tx: Tx, scope_ids: Sequence[int]) -> dict[int, _Version]:
    totals = tx.connection().execute(_TOTALS, {"scope_ids": scope_ids})
    return {
        scope_id: _Version(added=chunks + removals, removed=removals)
        for scope_id, chunks, removals in totals
    }


def _was_restored(before: Mapping[int, _Version], now: Mapping[int, _Version]) -> bool:
    """Detect a restore from a backup, which lowers the counts and makes chunk ids repeat."""
    empty = _Version(added=0, removed=0)
    return any(now.get(scope_id, empty) < version for scope_id, version in before.items())


def _catch_up(
    tx: Tx, cached: _Cached, versions: Mapping[int, _Version], sources: list[int]
) -> Catalog:
    """Make a catalog from the cached one, with the new chunks and without the removed ones."""
    old = cached.catalog
    kept = old.chunks
    added: list[ChunkRecords] = []
    speaker_numbers = {name: number for number, name in enumerate(old.speakers)}
    for scope_id, version in versions.items():
        old_version = cached.versions.get(scope_id)
        if version == old_version:
            continue
        # Within a scope ids commit in order, so all that is new has a higher id.
        cached_ids = old.chunk_ids[old.chunks["scope_id"] == scope_id]
        newest_id = int(cached_ids.max(initial=0))
        added += _read_new_chunks(tx, scope_id, sources, newest_id, speaker_numbers)
        if old_version and old_version.removed != version.removed:
            kept = _without_removed(tx, kept, scope_id, sources)

    if not added and len(kept) == len(old.chunks):
        return old
    chunks = np.concatenate([kept, *added])
    by_id = np.argsort(chunks["id"], kind="stable")
    return Catalog(chunks[by_id], list(speaker_numbers))


def _read_new_chunks(
    tx: Tx, scope_id: int, sources: list[int], after_id: int, speaker_numbers: dict[str, int]
) -> list[ChunkRecords]:
    """Read the chunks after an id, in blocks. New speakers are added to `speaker_numbers`."""
    parameters = {"scope_id": scope_id, "sources": sources, "after": after_id}
    blocks = []
    for rows in tx.connection().execute(_NEW_CHUNKS, parameters).partitions(_ROWS_AT_ONCE):
        records = []
        for *numbers, speaker in rows:
            speaker_number = speaker_numbers.setdefault(speaker, len(speaker_numbers))
            records.append((*numbers, speaker_number))
        blocks.append(np.array(records, CHUNK_RECORD))
    return blocks


def _without_removed(
    tx: Tx, chunks: ChunkRecords, scope_id: int, sources: list[int]
) -> ChunkRecords:
    stored_ids = tx.connection().scalars(_CHUNK_IDS, {"scope_id": scope_id, "sources": sources})
    is_stored = np.isin(chunks["id"], np.array(stored_ids.all(), np.int64))
    is_of_another_scope = chunks["scope_id"] != scope_id
    return np.compress(is_stored | is_of_another_scope, chunks)
