"""Ask SQL what has changed in a scope's index since a catalog was read.

This is the only part of the catalog that relies on how writers work. They keep `IndexTotals` exact,
and within a scope their chunk ids commit in order.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, func, select

from teamlore.db.database import Tx
from teamlore.search.catalog import CHUNK_RECORD, Catalog, ChunkRecords
from teamlore.search.models import Chunk, IndexTotals, Source, Stream

_ROWS_AT_ONCE = 5_000
# A longer range of ids is halved by counting, which is far quicker than reading it.
_MAX_IDS_READ = 500

# The statements are built once, because searches run them.
_TOTALS = select(IndexTotals.scope_id, IndexTotals.chunks, IndexTotals.removals).where(
    IndexTotals.scope_id.in_(bindparam("scope_ids"))
)
_IN_SCOPE = Chunk.scope_id == bindparam("scope_id")
# The columns are in the order of `CHUNK_RECORD`.
_NEW_CHUNKS = select(
    Chunk.id,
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
).where(_IN_SCOPE, Chunk.source.in_(bindparam("sources")), Chunk.id > bindparam("after"))
_IDS_IN_RANGE = select(Chunk.id).where(
    _IN_SCOPE,
    Chunk.source == bindparam("source"),
    Chunk.id.between(bindparam("first"), bindparam("last")),
)
_COUNT_IN_RANGE = _IDS_IN_RANGE.with_only_columns(func.count())

# Most chunks are turns, so they are counted by taking all else from the total. It is one statement,
# so that all three numbers are of one moment.
_OTHER_SOURCES = [int(source) for source in Source if source is not Source.EVIDENCE]
_COUNT_OTHERS = select(func.count()).where(_IN_SCOPE, Chunk.source.in_(_OTHER_SOURCES))
_COUNT_NEWER_TURNS = select(func.count()).where(
    _IN_SCOPE, Chunk.source == int(Source.EVIDENCE), Chunk.id > bindparam("last")
)
_COUNT_TURNS = select(
    IndexTotals.chunks - _COUNT_OTHERS.scalar_subquery() - _COUNT_NEWER_TURNS.scalar_subquery()
).where(IndexTotals.scope_id == bindparam("scope_id"))


class Version(NamedTuple):
    """How many chunks were ever added to a scope, and removed. Any change raises one of them."""

    added: int
    removed: int


# By scope id. A scope that was never written to is left out.
Versions = Mapping[int, Version]


class Changes(NamedTuple):
    added: ChunkRecords
    removed_ids: list[int]
    # The catalog's speakers, and then the new ones of the added chunks.
    speakers: list[str]


def read_versions(tx: Tx, scope_ids: Sequence[int]) -> Versions:
    totals = tx.connection().execute(_TOTALS, {"scope_ids": scope_ids})
    return {
        scope_id: Version(added=chunks + removals, removed=removals)
        for scope_id, chunks, removals in totals
    }


def has_reached(versions: Versions, wanted: Versions) -> bool:
    """Say whether every scope is at the wanted version, or at a later one."""
    empty = Version(added=0, removed=0)
    return all(versions.get(scope_id, empty) >= version for scope_id, version in wanted.items())


def read_changes(
    tx: Tx, catalog: Catalog, sources: Collection[Source], before: Versions, now: Versions
) -> Changes:
    """Read what a catalog of the versions `before` lacks, and what it should no longer hold."""
    added = [np.zeros(0, CHUNK_RECORD)]
    removed_ids = []
    speaker_numbers = {name: number for number, name in enumerate(catalog.speakers)}
    for scope_id, version in now.items():
        old_version = before.get(scope_id)
        if version == old_version:
            continue
        streams = [Stream(scope_id, source) for source in set(sources)]
        newest_id = max(catalog.newest_chunk_ids.get(stream, 0) for stream in streams)
        added += _read_new_chunks(tx, scope_id, sources, newest_id, speaker_numbers)
        if old_version and old_version.removed != version.removed:
            for stream in streams:
                removed_ids += _find_removed(tx, catalog, stream)
    return Changes(np.concatenate(added), removed_ids, list(speaker_numbers))


def _read_new_chunks(
    tx: Tx,
    scope_id: int,
    sources: Collection[Source],
    after_id: int,
    speaker_numbers: dict[str, int],
) -> list[ChunkRecords]:
    """Read the chunks after an id, in blocks. New speakers are added to `speaker_numbers`."""
    source_numbers = [int(source) for source in sources]
    parameters = {"scope_id": scope_id, "sources": source_numbers, "after": after_id}
    blocks = []
    for rows in tx.connection().execute(_NEW_CHUNKS, parameters).partitions(_ROWS_AT_ONCE):
        records = []
        for *numbers, speaker in rows:
            speaker_number = speaker_numbers.setdefault(speaker, len(speaker_numbers))
            records.append((*numbers, speaker_number))
        blocks.append(np.array(records, CHUNK_RECORD))
    return blocks


def _find_removed(tx: Tx, catalog: Catalog, stream: Stream) -> list[int]:
    """List the ids of a stream that the catalog has, and SQL no longer does."""
    ids = catalog.chunk_ids[catalog.stream_of_chunk == catalog.stream_key(stream)]
    if not len(ids):
        return []
    if stream.source is Source.EVIDENCE:
        stored_count = tx.connection().scalar(_COUNT_TURNS, _range_of(stream, ids))
    else:
        stored_count = tx.connection().scalar(_COUNT_IN_RANGE, _range_of(stream, ids))
    return _missing_among(tx, stream, ids, stored_count or 0)


def _missing_among(tx: Tx, stream: Stream, ids: NDArray[np.int64], stored_count: int) -> list[int]:
    """List those of some consecutive ids of a stream that are gone, given how many are left.

    A removal that commits meanwhile can hide another. It also raises the scope's version, so the
    next search finds both.
    """
    if stored_count == len(ids):
        return []
    if len(ids) <= _MAX_IDS_READ:
        stored_ids = set(tx.connection().scalars(_IDS_IN_RANGE, _range_of(stream, ids)))
        return [chunk_id for chunk_id in ids.tolist() if chunk_id not in stored_ids]

    older, newer = np.array_split(ids, 2)
    older_count = tx.connection().execute(_COUNT_IN_RANGE, _range_of(stream, older)).scalar_one()
    missing_older = _missing_among(tx, stream, older, older_count)
    missing_newer = _missing_among(tx, stream, newer, stored_count - older_count)
    return missing_older + missing_newer


def _range_of(stream: Stream, ids: NDArray[np.int64]) -> dict[str, int]:
    return {
        "scope_id": stream.scope_id,
        "source": int(stream.source),
        "first": int(ids[0]),
        "last": int(ids[-1]),
    }
