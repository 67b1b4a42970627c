"""What ranking knows about the texts of some scopes, kept in memory as arrays.

An item is one memory, checkpoint, candidate or turn, and has one or more chunks.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, func, select

from teamlore.db.database import Tx
from teamlore.search.models import Chunk, IndexTotals, Source

Indexes = NDArray[np.intp]
# By scope: how many chunks it has had, and how many were removed.
Version = dict[int, tuple[int, int]]

_ROW = np.dtype(
    [
        *((name, "i8") for name in ("id", "scope_id", "source_id", "session_id", "unix_time")),
        *((name, "i4") for name in ("source", "standing", "importance", "traits", "term_count")),
        ("speaker", "i4"),
    ]
)
_OF_STREAM = (Chunk.scope_id == bindparam("scope"), Chunk.source.in_(bindparam("sources")))
_NEW_ROWS = select(
    *(
        func.coalesce(Chunk.session_id, 0) if name == "session_id" else getattr(Chunk, name)
        for name in _ROW.names or ()
    )
).where(*_OF_STREAM, Chunk.id > bindparam("after"))
_IDS = select(Chunk.id).where(*_OF_STREAM)
_VERSION = select(IndexTotals.scope_id, IndexTotals.chunks, IndexTotals.removals).where(
    IndexTotals.scope_id.in_(bindparam("scopes"))
)
_MOST_CHUNKS_KEPT = 1_500_000
_MOST_CATALOGS = 256


class Catalog:
    """Never changed, so any number of searches can share one.

    Arrays by item have one more entry at the end, which stands for "no such turn".
    """

    def __init__(self, rows: NDArray[np.void], speakers: list[str]) -> None:
        self.rows, self.speakers = rows, speakers
        self.chunk_ids = np.ascontiguousarray(rows["id"])
        self.mean_length = float(rows["term_count"].mean()) or 1.0 if len(rows) else 1.0
        _, firsts, self.item_of = np.unique(
            rows["source_id"] * 8 + rows["source"], return_index=True, return_inverse=True
        )
        self.size = len(firsts)
        self.first_chunk = np.append(firsts, 0)
        self.items = np.append(rows[firsts], np.zeros(1, _ROW))
        self.length = np.bincount(self.item_of, rows["term_count"], self.size + 1)
        self.traits = np.zeros(self.size + 1, np.int32)
        np.bitwise_or.at(self.traits, self.item_of, rows["traits"])
        self.is_turn = self.items["source"] == Source.EVIDENCE
        self._link_turns()
        streams, from_the_end = np.unique(
            (rows["scope_id"] * 8 + rows["source"])[::-1], return_index=True
        )
        self.newest = {
            (stream // 8, Source(stream % 8)): int(self.chunk_ids[-1 - place])
            for stream, place in zip(streams.tolist(), from_the_end.tolist(), strict=True)
        }
        span = (rows["unix_time"].min(), rows["unix_time"].max()) if len(rows) else (0, 0)
        first, last = (datetime.fromtimestamp(int(each), UTC).year for each in span)
        self.years = range(max(first, last - 20), last + 1)

    def positions(self, chunk_ids: NDArray[np.int64]) -> tuple[Indexes, NDArray[np.bool_]]:
        """Where the chunks are that this holds, and which of the given ones those are."""
        places = np.minimum(np.searchsorted(self.chunk_ids, chunk_ids), len(self.chunk_ids) - 1)
        held = self.chunk_ids[places] == chunk_ids
        return places[held], held

    def is_by(self, items: Indexes, speakers: list[int]) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.speakers), bool)
        chosen[speakers] = True
        return np.take(chosen, self.items["speaker"][items])

    def _link_turns(self) -> None:
        """An item that is no turn is a thread of its own."""
        sessions = np.where(self.is_turn, self.items["session_id"], 0)
        own = -1 - np.arange(self.size + 1)
        _, self.thread = np.unique(np.where(sessions > 0, sessions, own), return_inverse=True)
        self.thread_length = np.bincount(self.thread, self.length)
        order = np.argsort(self.thread, kind="stable")
        follows = self.thread[order[1:]] == self.thread[order[:-1]]
        self.before, self.after = np.full((2, self.size + 1), self.size)
        self.before[order[1:][follows]] = order[:-1][follows]
        self.after[order[:-1][follows]] = order[1:][follows]


class Catalogs:
    """Each is checked against SQL on every use, and reads only what has changed."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, tuple[Version, Catalog]] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, tx: Tx, scope_ids: Sequence[int], sources: Collection[Source]) -> Catalog:
        key = frozenset(scope_ids), frozenset(sources)
        totals = tx.connection().execute(_VERSION, {"scopes": scope_ids})
        version = {scope: (chunks + removals, removals) for scope, chunks, removals in totals}
        with self._lock:
            known, catalog = self._kept.get(key) or ({}, None)
            if catalog and known == version:
                self._kept.move_to_end(key)
                return catalog
        # A count that fell means that the database was restored, and hands out the same ids again.
        if catalog is None or any(version.get(scope, (0, 0)) < known[scope] for scope in known):
            known, catalog = {}, Catalog(np.zeros(0, _ROW), [])
        catalog = _updated(tx, catalog, known, version, [int(source) for source in sources])
        with self._lock:
            self._kept[key] = version, catalog
            while len(self._kept) > _MOST_CATALOGS or self._is_too_large():
                self._kept.popitem(last=False)
        return catalog

    def _is_too_large(self) -> bool:
        chunks = sum(len(catalog.rows) for _, catalog in self._kept.values())
        return len(self._kept) > 1 and chunks > _MOST_CHUNKS_KEPT


def _updated(tx: Tx, old: Catalog, known: Version, version: Version, sources: list[int]) -> Catalog:
    rows, fresh = old.rows, []
    speakers = {name: number for number, name in enumerate(old.speakers)}
    for scope, (ever, removals) in version.items():
        stream: dict[str, Any] = {"scope": scope, "sources": sources}
        if (ever, removals) == known.get(scope):
            continue
        # Within a scope, ids commit in order.
        after = int(old.chunk_ids[old.rows["scope_id"] == scope].max(initial=0))
        for block in (
            tx.connection().execute(_NEW_ROWS, stream | {"after": after}).partitions(5_000)
        ):
            numbered = [(*row[:-1], speakers.setdefault(row[-1], len(speakers))) for row in block]
            fresh.append(np.array(numbered, _ROW))
        if scope in known and removals != known[scope][1]:
            left = np.array(tx.connection().scalars(_IDS, stream).all(), np.int64)
            rows = rows[(rows["scope_id"] != scope) | np.isin(rows["id"], left)]
    if not fresh and len(rows) == len(old.rows):
        return old
    rows = np.concatenate([rows, *fresh])
    return Catalog(rows[np.argsort(rows["id"], kind="stable")], list(speakers))
