"""Make the next catalog from the last one and what has changed.

The threads that a change touches are built again, as a small catalog of their own. That part is
then merged with the rest, which is only copied and renumbered. Chunks and items get the numbers
that a fresh catalog would give them, because ties in ranking are broken by those numbers.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teamlore.search.arrays import Indexes, Mask
from teamlore.search.catalog import Catalog, ChunkRecords, item_keys_of
from teamlore.search.catalog_changes import Changes


class _Merge(NamedTuple):
    """Where the kept entries of an old array, and all those of the part's, go in the new array."""

    # By new number: the old number. It is 0 in the part's places.
    old_numbers: Indexes
    # By old number: the new one. It means nothing for an entry that is not kept.
    of_old: Indexes
    # By number in the part: the new one.
    of_part: Indexes

    def values(self, old: NDArray[Any], part: NDArray[Any]) -> NDArray[Any]:
        # `take` copies records many times faster than indexing does.
        merged = old.take(self.old_numbers)
        merged[self.of_part] = part
        return merged


def updated(old: Catalog, changes: Changes) -> Catalog:
    """Return a catalog with these changes. The old one stays as it is, for the searches on it."""
    if not len(changes.added) and not changes.removed_ids:
        return old
    if not old.item_count:
        return Catalog(_in_id_order(changes.added), changes.speakers)

    removed_chunks, _ = old.locate(np.array(changes.removed_ids, np.int64))
    is_touched_thread = _touched_threads(old, changes.added, removed_chunks)
    is_touched_item = is_touched_thread[old.thread_of_item]
    is_touched_chunk = is_touched_item[old.item_of_chunk]
    remaining = np.setdiff1d(np.flatnonzero(is_touched_chunk), removed_chunks, assume_unique=True)
    part_chunks = np.concatenate([old.chunks.take(remaining), changes.added])
    part = Catalog(_in_id_order(part_chunks), changes.speakers)

    chunks = _merge_by_key(old.chunk_ids, ~is_touched_chunk, part.chunk_ids)
    items = _merge_by_key(old.item_keys, ~is_touched_item, part.item_keys)
    # Kept turns that have no neighbour point to the sentinel.
    items.of_old[old.no_item] = items.of_part[part.no_item]
    threads = _merge_at_end(~is_touched_thread, len(part.thread_length))
    new = _merged(old, part, chunks, items, threads)
    if changes.removed_ids:
        _drop_silent_speakers(new)
    return new


def _in_id_order(chunks: ChunkRecords) -> ChunkRecords:
    return chunks.take(np.argsort(chunks["id"]))


def _touched_threads(old: Catalog, added: ChunkRecords, removed_chunks: Indexes) -> Mask:
    """Say by thread whether it gains or loses a chunk."""
    added_keys = item_keys_of(added)
    # The sentinel has the highest key, so each of these is the number of an item.
    places = np.searchsorted(old.item_keys, added_keys)
    growing_items = places[old.item_keys[places] == added_keys]
    is_in_growing_session = np.isin(old.items["session_id"], np.unique(added["session_id"]))

    is_touched = np.zeros(len(old.thread_length), bool)
    is_touched[old.thread_of_item[growing_items]] = True
    is_touched[old.thread_of_item[is_in_growing_session & old.is_turn]] = True
    is_touched[old.thread_of_item[old.item_of_chunk[removed_chunks]]] = True
    # The part has a sentinel, which replaces the old one.
    is_touched[old.thread_of_item[old.no_item]] = True
    return is_touched


def _merge_by_key(
    old_keys: NDArray[np.int64], is_kept: Mask, part_keys: NDArray[np.int64]
) -> _Merge:
    """Merge two sorted arrays, so that the result is sorted too."""
    kept_before = np.searchsorted(old_keys[is_kept], part_keys)
    return _merge(is_kept, of_part=kept_before + np.arange(len(part_keys)))


def _merge_at_end(is_kept: Mask, part_length: int) -> _Merge:
    return _merge(is_kept, of_part=np.count_nonzero(is_kept) + np.arange(part_length))


def _merge(is_kept: Mask, of_part: Indexes) -> _Merge:
    """Give the kept entries, in their order, the places that the part's leave free."""
    kept = np.flatnonzero(is_kept)
    is_free = np.ones(len(kept) + len(of_part), bool)
    is_free[of_part] = False
    old_numbers = np.zeros(len(is_free), np.intp)
    old_numbers[is_free] = kept
    of_old = np.zeros(len(is_kept), np.intp)
    of_old[is_kept] = np.flatnonzero(is_free)
    return _Merge(old_numbers, of_old, of_part)


def _merged(old: Catalog, part: Catalog, chunks: _Merge, items: _Merge, threads: _Merge) -> Catalog:
    new = copy.copy(part)
    new.chunks = chunks.values(old.chunks, part.chunks)
    new.chunk_ids = chunks.values(old.chunk_ids, part.chunk_ids)
    new.stream_of_chunk = chunks.values(old.stream_of_chunk, part.stream_of_chunk)
    new.item_of_chunk = chunks.values(
        items.of_old[old.item_of_chunk], items.of_part[part.item_of_chunk]
    )

    new.items = items.values(old.items, part.items)
    new.item_keys = items.values(old.item_keys, part.item_keys)
    new.is_turn = items.values(old.is_turn, part.is_turn)
    new.item_length = items.values(old.item_length, part.item_length)
    new.item_traits = items.values(old.item_traits, part.item_traits)
    # The sentinel has no chunk to renumber.
    first_chunks = np.append(chunks.of_part[part.first_chunk[: part.item_count]], 0)
    new.first_chunk = items.values(chunks.of_old[old.first_chunk], first_chunks)
    new.previous_turn = items.values(
        items.of_old[old.previous_turn], items.of_part[part.previous_turn]
    )
    new.next_turn = items.values(items.of_old[old.next_turn], items.of_part[part.next_turn])
    new.thread_of_item = items.values(
        threads.of_old[old.thread_of_item], threads.of_part[part.thread_of_item]
    )
    new.thread_length = threads.values(old.thread_length, part.thread_length)

    new.newest_chunk_ids = dict(old.newest_chunk_ids)
    for stream, chunk_id in part.newest_chunk_ids.items():
        new.newest_chunk_ids[stream] = max(chunk_id, old.newest_chunk_ids.get(stream, 0))
    new.summarise()
    return new


def _drop_silent_speakers(catalog: Catalog) -> None:
    """Forget the speakers with no chunk left, whose names in a query are now ordinary words."""
    has_spoken = np.bincount(catalog.chunks["speaker"], minlength=len(catalog.speakers)) > 0
    if has_spoken.all():
        return
    new_numbers = np.cumsum(has_spoken) - 1
    catalog.speakers = [catalog.speakers[number] for number in np.flatnonzero(has_spoken)]
    for records in (catalog.chunks, catalog.items[: catalog.item_count]):
        records["speaker"] = new_numbers[records["speaker"]]
