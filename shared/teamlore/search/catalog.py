"""What ranking knows about the texts of some scopes, kept in memory as arrays.

A catalog numbers three kinds of thing, each from 0. These numbers are not ids in the database.

- A **chunk** is a piece of text. Chunks are numbered in the order of their ids.
- An **item** is one memory, checkpoint, candidate or turn, and has one or more chunks. It is what
  a search returns. Items of one source are numbered from the oldest to the newest.
- A **thread** is the turns of one session. Any other item is a thread of its own.

An array "by item" holds one value for each item, at the item's number. It has one more entry at
the end, the sentinel `no_item`, which never scores. The "previous turn" of a session's first turn
is `no_item`, so looking it up needs no special case.
"""

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from teamlore.search.arrays import Indexes, Mask, Scores
from teamlore.search.models import Source, Stream

# The columns of `Chunk` that ranking reads.
CHUNK_RECORD = np.dtype(
    [
        ("id", np.int64),
        ("scope_id", np.int64),
        ("source_id", np.int64),
        # 0 if the chunk has no session.
        ("session_id", np.int64),
        ("unix_time", np.int64),
        ("source", np.int32),
        ("standing", np.int32),
        ("importance", np.int32),
        ("traits", np.int32),
        ("term_count", np.int32),
        # A position in `Catalog.speakers`.
        ("speaker", np.int32),
    ]
)
ChunkRecords = NDArray[np.void]

# More than the number of any `Source`.
_SOURCE_SLOTS = max(Source) + 1
_MAX_YEARS_BACK = 20
_KEY_OF_NO_ITEM = np.iinfo(np.int64).max


class Catalog:
    """The chunks of some scopes and sources. It never changes, so searches can share one.

    `catalog_update.py` makes the next one from it, and must fill each of its arrays.
    """

    def __init__(self, chunks: ChunkRecords, speakers: list[str]) -> None:
        self.speakers = speakers

        # By chunk: its record, its id in the database, and the number of its item.
        self.chunks = chunks
        self.chunk_ids: NDArray[np.int64] = np.ascontiguousarray(chunks["id"])
        item_keys, first_chunks, item_of_chunk = np.unique(
            item_keys_of(chunks), return_index=True, return_inverse=True
        )
        self.item_of_chunk: Indexes = item_of_chunk
        # By chunk: the `stream_key` of its scope and source.
        self.stream_of_chunk = _pack_with_source(chunks["scope_id"], chunks["source"])

        # By item: what the items are sorted by.
        self.item_keys: NDArray[np.int64] = np.append(item_keys, _KEY_OF_NO_ITEM)
        # By item: the number and the record of its first chunk, which describes the whole item.
        # The appended zeros are for `no_item`.
        self.first_chunk: Indexes = np.append(first_chunks, 0)
        self.items: ChunkRecords = np.append(chunks[first_chunks], np.zeros(1, CHUNK_RECORD))
        self.is_turn: Mask = self.items["source"] == Source.EVIDENCE
        # By item: how many terms it has, and the `Trait` bits of all its chunks.
        self.item_length = np.bincount(
            item_of_chunk, weights=chunks["term_count"], minlength=self.item_slots
        )
        self.item_traits = np.zeros(self.item_slots, np.int32)
        np.bitwise_or.at(self.item_traits, item_of_chunk, chunks["traits"])

        # By item: the number of its thread, and of the items before and after it in that thread.
        self.thread_of_item = _number_threads(self.items, self.is_turn)
        self.previous_turn, self.next_turn = _link_turns(self.thread_of_item, self.no_item)
        # By thread: how many terms it has.
        self.thread_length = np.bincount(self.thread_of_item, weights=self.item_length)

        # The highest id that each stream has had. That chunk may have been removed since.
        self.newest_chunk_ids = _newest_chunk_ids(chunks)
        self.summarise()

    @property
    def item_slots(self) -> int:
        """The length of every array by item."""
        return len(self.item_keys)

    @property
    def item_count(self) -> int:
        return self.item_slots - 1

    @property
    def no_item(self) -> int:
        return self.item_count

    @staticmethod
    def stream_key(stream: Stream) -> int:
        return stream.scope_id * _SOURCE_SLOTS + stream.source

    def summarise(self) -> None:
        """Work out what describes all the chunks. It is the last step of making a catalog."""
        self.mean_chunk_length = _mean_length(float(self.item_length.sum()), len(self.chunks))
        # Where to look for a date that a question gives without a year.
        self.years = _years_spanned(self.chunks)

    def locate(self, chunk_ids: NDArray[np.int64]) -> tuple[Indexes, Mask]:
        """Look up chunk ids. Return the numbers of those found, and a mask over `chunk_ids`."""
        numbers = np.searchsorted(self.chunk_ids, chunk_ids)
        # An id that is newer than the catalog would point past its end.
        numbers = np.minimum(numbers, len(self.chunk_ids) - 1)
        is_known = self.chunk_ids[numbers] == chunk_ids
        return numbers[is_known], is_known

    def is_by(self, items: Indexes, speakers: list[int]) -> Mask:
        """Say for each of these items whether one of the speakers wrote it."""
        is_wanted_speaker = np.zeros(len(self.speakers), bool)
        is_wanted_speaker[speakers] = True
        return np.take(is_wanted_speaker, self.items["speaker"][items])

    def chunks_of(self, wanted_items: Mask) -> Indexes:
        """Return the numbers of the chunks of the items in a mask, in order."""
        return np.flatnonzero(wanted_items[self.item_of_chunk])

    def best_by_item(self, chunk_scores: Scores) -> Scores:
        """Turn scores by chunk into scores by item. An item has the score of its best chunk."""
        best = np.zeros(self.item_slots)
        scoring = np.flatnonzero(chunk_scores)
        np.maximum.at(best, self.item_of_chunk[scoring], chunk_scores[scoring])
        return best


def item_keys_of(chunks: ChunkRecords) -> NDArray[np.int64]:
    """Return for each chunk a number that only the chunks of its item have."""
    return _pack_with_source(chunks["source_id"], chunks["source"])


def _pack_with_source(ids: NDArray[np.int64], sources: NDArray[np.int32]) -> NDArray[np.int64]:
    """Make each pair one number, which sorts by id first. numpy groups pairs far more slowly."""
    return ids * _SOURCE_SLOTS + sources


def _number_threads(items: ChunkRecords, is_turn: Mask) -> Indexes:
    is_in_a_session = is_turn & (items["session_id"] > 0)
    # Every other item gets a unique key. It is negative, so it cannot equal a session's id.
    keys_of_their_own = -1 - np.arange(len(items))
    thread_keys = np.where(is_in_a_session, items["session_id"], keys_of_their_own)
    _, thread_of_item = np.unique(thread_keys, return_inverse=True)
    return thread_of_item


def _link_turns(thread_of_item: Indexes, no_item: int) -> tuple[Indexes, Indexes]:
    """Return, by item, the one before it in its thread and the one after it."""
    # Thread by thread. The sort is stable, so each thread's turns stay in order.
    ordered = np.argsort(thread_of_item, kind="stable")
    # Take each item with the next, and keep the pairs that are in one thread.
    earlier = ordered[:-1]
    later = ordered[1:]
    is_one_thread = thread_of_item[earlier] == thread_of_item[later]
    earlier = earlier[is_one_thread]
    later = later[is_one_thread]

    previous_turn = np.full(len(thread_of_item), no_item)
    previous_turn[later] = earlier
    next_turn = np.full(len(thread_of_item), no_item)
    next_turn[earlier] = later
    return previous_turn, next_turn


def _mean_length(term_count: float, chunk_count: int) -> float:
    """Return the mean number of terms in a chunk, or 1 in place of 0, since it is a divisor."""
    if term_count == 0:
        return 1.0
    return term_count / chunk_count


def _newest_chunk_ids(chunks: ChunkRecords) -> dict[Stream, int]:
    newest_first = chunks[::-1]
    stream_keys = _pack_with_source(newest_first["scope_id"], newest_first["source"])
    _, first_of_each_stream = np.unique(stream_keys, return_index=True)
    return {
        Stream(int(chunk["scope_id"]), Source(int(chunk["source"]))): int(chunk["id"])
        for chunk in newest_first[first_of_each_stream]
    }


def _years_spanned(chunks: ChunkRecords) -> range:
    if not len(chunks):
        return range(0)
    first_year = datetime.fromtimestamp(int(chunks["unix_time"].min()), UTC).year
    last_year = datetime.fromtimestamp(int(chunks["unix_time"].max()), UTC).year
    return range(max(first_year, last_year - _MAX_YEARS_BACK), last_year + 1)
