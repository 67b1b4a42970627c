"""Keep catalogs between searches, and bring them up to date from SQL."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from teamlore.db.database import Tx
from teamlore.search.catalog import CHUNK_RECORD, Catalog
from teamlore.search.catalog_changes import Versions, has_reached, read_changes, read_versions
from teamlore.search.catalog_update import updated
from teamlore.search.models import Source

_MAX_CATALOGS = 256
_MAX_CACHED_CHUNKS = 1_500_000

# Scope ids and sources.
_Key = tuple[frozenset[int], frozenset[Source]]


class _Cached(NamedTuple):
    catalog: Catalog
    # As of when the catalog was read.
    versions: Versions


_EMPTY = _Cached(Catalog(np.zeros(0, CHUNK_RECORD), speakers=[]), versions={})


@dataclass
class _Slot:
    cached: _Cached = _EMPTY
    # One search updates the catalog. Others that need it wait here, and then use the result.
    update_lock: threading.Lock = field(default_factory=threading.Lock)


class CatalogCache:
    """An LRU cache of catalogs. Each is checked against SQL on every use."""

    def __init__(self) -> None:
        # The most recently used is at the end.
        self._slots: OrderedDict[_Key, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, tx: Tx, scope_ids: Sequence[int], sources: Collection[Source]) -> Catalog:
        """Return a catalog of these scopes and sources, with at least all that `tx` can see."""
        slot = self._slot((frozenset(scope_ids), frozenset(sources)))
        # Taken before the versions are read, so that another search's update is not mistaken
        # for a restore.
        seen = slot.cached
        versions = read_versions(tx, scope_ids)
        if seen.versions == versions:
            return seen.catalog
        # A restore from a backup lowers the versions, and makes chunk ids repeat.
        was_restored = not has_reached(versions, seen.versions)

        with slot.update_lock:
            cached = slot.cached
            if was_restored and cached.versions != versions:
                cached = _EMPTY
            if not has_reached(cached.versions, versions):
                changes = read_changes(tx, cached.catalog, sources, cached.versions, versions)
                cached = _Cached(updated(cached.catalog, changes), versions)
            slot.cached = cached
        with self._lock:
            self._evict()
        return cached.catalog

    def _slot(self, key: _Key) -> _Slot:
        with self._lock:
            if key not in self._slots:
                self._slots[key] = _Slot()
                self._evict()
            self._slots.move_to_end(key)
            return self._slots[key]

    def _evict(self) -> None:
        while self._is_too_large():
            self._slots.popitem(last=False)

    def _is_too_large(self) -> bool:
        if len(self._slots) > _MAX_CATALOGS:
            return True
        chunk_count = sum(len(slot.cached.catalog.chunks) for slot in self._slots.values())
        # One catalog stays, however large it is.
        return len(self._slots) > 1 and chunk_count > _MAX_CACHED_CHUNKS
