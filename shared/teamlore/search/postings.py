"""Which chunks hold each term. Writers hold the scope's lock."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from struct import Struct

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import JSON, Select, TableValuedAlias, bindparam, delete, func, select, update
from sqlalchemy.orm import aliased

from teamlore.db.database import Tx, in_batches
from teamlore.db.joins import in_order
from teamlore.search.models import Posting, Source

# Chunk id, the term's count in it, its length in terms, its source.
_PACKED = Struct("<qHHB")
_ENTRY = np.dtype([("chunk", "<i8"), ("count", "<u2"), ("length", "<u2"), ("source", "u1")])
Entries = NDArray[np.void]

# Each write merges the small rows of one in so many of its terms, so no term gathers many.
_MERGE_ONE_IN = 32
# Removing one chunk rewrites a row of each of its terms.
_FULL_ROW_BYTES = 512 * _PACKED.size
_MOST_PREFIX_TERMS = 500

_OF_TERM = (Posting.scope_id == bindparam("scope"), Posting.term == bindparam("word"))
_READ = select(Posting.term, Posting.entries).where(
    Posting.scope_id.in_(bindparam("scopes")), Posting.term.in_(bindparam("words"))
)
_READ_SMALL = select(
    Posting.term,
    Posting.first_chunk_id,
    func.substr(Posting.entries, 1, _FULL_ROW_BYTES, type_=Posting.entries.type),
).where(Posting.scope_id == bindparam("scope"), Posting.term.in_(bindparam("words")))
_INSERT_ON_SQLITE = (
    "INSERT INTO postings SELECT ?, json_extract(value, '$[0]'), json_extract(value, '$[1]'), "
    "substr(?, json_extract(value, '$[2]'), json_extract(value, '$[3]')) FROM json_each(?)"
)
_INSERT_ON_POSTGRESQL = (
    "INSERT INTO postings SELECT %s, * FROM unnest(%b::text[], %b::bigint[], %b::bytea[])"
)
_ONE_ROW = (*_OF_TERM, Posting.first_chunk_id == bindparam("first"))
_REWRITE_ROW = update(Posting).where(*_ONE_ROW).values(entries=bindparam("kept"))
_DELETE_ROW = delete(Posting).where(*_ONE_ROW)
_DELETE_FROM = delete(Posting).where(*_OF_TERM, Posting.first_chunk_id >= bindparam("first"))


def _span_reader(words: TableValuedAlias) -> Select[str, int, bytes]:
    """The terms are a table, so that each seeks its first row and passes over none."""
    earlier = aliased(Posting)
    row_of_lowest = (
        select(func.max(earlier.first_chunk_id))
        .where(earlier.scope_id == bindparam("scope"), earlier.term == words.c.value)
        .where(earlier.first_chunk_id <= bindparam("lowest"))
        .correlate(words)
        .scalar_subquery()
    )
    return (
        select(Posting.term, Posting.first_chunk_id, Posting.entries)
        .select_from(in_order(words, (Posting, Posting.term == words.c.value)))
        .where(Posting.scope_id == bindparam("scope"))
        .where(
            Posting.first_chunk_id.between(func.coalesce(row_of_lowest, 0), bindparam("highest"))
        )
    )


_WORDS = bindparam("words", type_=JSON)
_READ_SPAN_ON_SQLITE = _span_reader(func.json_each(_WORDS).table_valued("value"))
_READ_SPAN_ON_POSTGRESQL = _span_reader(func.json_array_elements_text(_WORDS).table_valued("value"))


def read(tx: Tx, scope_ids: Sequence[int], terms: Collection[str]) -> dict[str, Entries]:
    blocks: defaultdict[str, list[bytes]] = defaultdict(list)
    for term, packed in tx.connection().execute(_READ, {"scopes": scope_ids, "words": [*terms]}):
        blocks[term].append(packed)
    return {term: np.frombuffer(b"".join(each), _ENTRY) for term, each in blocks.items()}


def starting_with(tx: Tx, scope_ids: Sequence[int], prefix: str) -> list[str]:
    found = select(Posting.term).distinct().where(Posting.scope_id.in_(scope_ids))
    found = found.where(Posting.term >= prefix, Posting.term < prefix + "\U0010ffff")
    return list(tx.scalars(found.order_by(Posting.term).limit(_MOST_PREFIX_TERMS)))


def add(
    tx: Tx, scope_id: int, source: Source, chunk_ids: Sequence[int], counts: Iterable[Counter[str]]
) -> None:
    entries: defaultdict[str, bytearray] = defaultdict(bytearray)
    for chunk_id, count in zip(chunk_ids, counts, strict=True):
        length = count.total()
        for term, occurrences in count.items():
            entries[term] += _PACKED.pack(chunk_id, occurrences, length, source)
    starts = dict.fromkeys(entries, chunk_ids[0])
    turn = zlib.adler32(str(chunk_ids[0] * 2_654_435_761).encode())
    due = [term for term in entries if (zlib.crc32(term.encode()) + turn) % _MERGE_ONE_IN == 0]
    for term, (first, earlier) in _take_small_rows(tx, scope_id, due).items():
        starts[term] = first
        entries[term][:0] = earlier
    rows = [row for term in sorted(entries) for row in _rows(term, starts[term], entries[term])]
    if rows:
        _insert(tx, scope_id, *map(list, zip(*rows, strict=True)))


def _rows(term: str, first: int, packed: bytearray) -> Iterator[tuple[str, int, bytes]]:
    for at in range(0, len(packed), _FULL_ROW_BYTES):
        start = _PACKED.unpack_from(packed, at)[0] if at else first
        yield term, start, bytes(packed[at : at + _FULL_ROW_BYTES])


def remove(tx: Tx, scope_id: int, terms: Collection[str], chunk_ids: Sequence[int]) -> None:
    span = {"scope": scope_id, "lowest": min(chunk_ids), "highest": max(chunk_ids)}
    doomed, connection = np.array(chunk_ids), tx.connection()
    reader = _READ_SPAN_ON_SQLITE if tx.on_sqlite else _READ_SPAN_ON_POSTGRESQL
    for words in in_batches(terms):
        changed = []
        for term, first, packed in connection.execute(reader, span | {"words": words}).all():
            stays = np.isin(np.frombuffer(packed, _ENTRY)["chunk"], doomed, invert=True)
            if not stays.all():
                # As plain bytes, which numpy copies many times faster than records.
                kept = np.frombuffer(packed, f"V{_PACKED.size}")[stays].tobytes()
                changed.append({"scope": scope_id, "word": term, "first": first, "kept": kept})
        for statement, is_left in ((_REWRITE_ROW, True), (_DELETE_ROW, False)):
            if rows := [row for row in changed if bool(row["kept"]) == is_left]:
                connection.execute(statement, rows)


def _take_small_rows(tx: Tx, scope_id: int, terms: list[str]) -> dict[str, tuple[int, bytes]]:
    """Delete each term's rows after its last full one, and return their first id and entries."""
    if not terms:
        return {}
    taken: dict[str, tuple[int, bytes]] = {}
    rows = tx.connection().execute(_READ_SMALL, {"scope": scope_id, "words": terms})
    for term, first, packed in sorted(rows, key=lambda row: row[1]):
        start, earlier = taken.pop(term, (first, b""))
        if len(packed) < _FULL_ROW_BYTES:
            taken[term] = start, earlier + packed
    if taken:
        doomed = [{"scope": scope_id, "word": term, "first": taken[term][0]} for term in taken]
        tx.connection().execute(_DELETE_FROM, doomed)
    return taken


def _insert(
    tx: Tx, scope_id: int, terms: list[str], starts: list[int], entries: list[bytes]
) -> None:
    """As one statement: between single rows, other threads would take the interpreter."""
    if tx.on_sqlite:
        offsets = accumulate(map(len, entries), initial=1)
        rows = json.dumps([*zip(terms, starts, offsets, map(len, entries), strict=False)])
        parameters = (scope_id, b"".join(entries), rows)
        tx.connection().exec_driver_sql(_INSERT_ON_SQLITE, parameters)
    else:
        tx.connection().exec_driver_sql(_INSERT_ON_POSTGRESQL, [(scope_id, terms, starts, entries)])
