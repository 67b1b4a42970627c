"""The inverted index: for each term of a scope, the chunks that hold it.

An **entry** says that one chunk holds one term. A term's entries are packed end to end, in the
order of their chunk ids, and stored in **rows** of up to 512. A write adds a row for each of its
terms and reads almost nothing, so it costs the same however large the index is. To keep those
small rows from piling up, each write also merges the small rows of a few of its terms.

Writers hold the scope's row in `index_totals`.
"""

import io
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import JSON, Select, TableValuedAlias, bindparam, func, select
from sqlalchemy.orm import aliased

from teamlore.db.database import Tx, in_batches
from teamlore.db.joins import join_in_order
from teamlore.search.models import Posting, Source

# An entry holds the chunk's id, how often the term occurs in it, its length in terms, and its
# source. This layout is stored. It is written with `struct`, and read with numpy.
_PACKED_ENTRY = Struct("<qHHB")
_ENTRY = np.dtype([("chunk", "<i8"), ("count", "<u2"), ("length", "<u2"), ("source", "u1")])
_ENTRY_AS_BYTES = np.dtype((np.void, _PACKED_ENTRY.size))
# One record of `_ENTRY` for each chunk that holds a term.
Entries = NDArray[np.void]

# Rows stay this short because removing one chunk rewrites a row of each of its terms.
_FULL_ROW_BYTES = 512 * _PACKED_ENTRY.size
# A write merges the small rows of one in 32 of its terms.
_MERGE_ONE_IN = 32
# Knuth's multiplier for hashing, which scatters ids that rise in even steps.
_SCATTER = 2_654_435_761
_MAX_PREFIX_TERMS = 500
# The highest code point. Terms with a prefix sort between `prefix` and `prefix` plus this.
_LAST_CHARACTER = "\U0010ffff"

# The statements are built once, because every write and search runs some.
_IN_SCOPE = Posting.scope_id == bindparam("scope")

_READ = select(Posting.term, Posting.entries).where(
    Posting.scope_id.in_(bindparam("scopes")), Posting.term.in_(bindparam("words"))
)
_SIZE = func.sum(func.length(Posting.entries))
_READ_SIZES = _READ.with_only_columns(Posting.term, _SIZE).group_by(Posting.term)
_READ_FOR_MERGING = select(
    Posting.term,
    Posting.first_chunk_id,
    func.substr(Posting.entries, 1, _FULL_ROW_BYTES, type_=Posting.entries.type),
).where(_IN_SCOPE, Posting.term.in_(bindparam("words")))

_DELETE_ON_SQLITE = (
    "DELETE FROM postings WHERE scope_id = ? AND term = ? AND first_chunk_id BETWEEN ? AND ?"
)
# The inner query looks each term's rows up by their key. A join might scan the whole scope.
_DELETE_ON_POSTGRESQL = """
    DELETE FROM postings WHERE ctid = ANY(ARRAY(
        SELECT unnest(ARRAY(
            SELECT ctid FROM postings
            WHERE scope_id = %s AND term = word AND first_chunk_id BETWEEN lowest AND highest
        ))
        FROM unnest(%b::text[], %b::bigint[], %b::bigint[]) AS spans(word, lowest, highest)
    ))
"""

# SQLite has no arrays. It is given the scope id, all the rows' entries as one blob, and a JSON
# list that says of each row: [term, first chunk id, start in the blob, length in the blob].
_INSERT_ON_SQLITE = (
    "INSERT INTO postings SELECT ?, json_extract(value, '$[0]'), json_extract(value, '$[1]'), "
    "substr(?, json_extract(value, '$[2]'), json_extract(value, '$[3]')) FROM json_each(?)"
)
_INSERT_ON_POSTGRESQL = (
    "INSERT INTO postings SELECT %s, * FROM unnest(%b::text[], %b::bigint[], %b::bytea[])"
)


def _select_span(words: TableValuedAlias) -> Select[str, int, bytes]:
    """Select the rows of these terms that may hold chunk ids from `lowest` to `highest`.

    The terms are joined as a table, so that the database seeks straight to each term's first row.
    """
    earlier = aliased(Posting)
    start_of_first_row = (
        select(func.max(earlier.first_chunk_id))
        .where(earlier.scope_id == bindparam("scope"), earlier.term == words.c.value)
        .where(earlier.first_chunk_id <= bindparam("lowest"))
        .correlate(words)
        .scalar_subquery()
    )
    is_in_span = Posting.first_chunk_id.between(
        func.coalesce(start_of_first_row, 0), bindparam("highest")
    )
    return (
        select(Posting.term, Posting.first_chunk_id, Posting.entries)
        .select_from(join_in_order(words, (Posting, Posting.term == words.c.value)))
        .where(_IN_SCOPE, is_in_span)
    )


_WORDS = bindparam("words", type_=JSON)
_READ_SPAN_ON_SQLITE = _select_span(func.json_each(_WORDS).table_valued("value"))
_READ_SPAN_ON_POSTGRESQL = _select_span(func.json_array_elements_text(_WORDS).table_valued("value"))


class NewEntries:
    """The entries of chunks that have no ids yet. They are packed before any lock is taken."""

    def __init__(self, chunks: Iterable[tuple[Source, Counter[str]]]) -> None:
        # A chunk's position stands in for its id.
        by_term: defaultdict[str, bytearray] = defaultdict(bytearray)
        for position, (source, counts) in enumerate(chunks):
            length = counts.total()
            for term, count in counts.items():
                by_term[term] += _PACKED_ENTRY.pack(position, count, length, source)
        self._sizes = {term: len(by_term[term]) for term in sorted(by_term)}
        self._packed = b"".join(by_term[term] for term in self._sizes)

    def with_ids(self, chunk_ids: Sequence[int]) -> dict[str, bytes]:
        """Return each term's entries, given the chunks' ids, which must rise."""
        entries = np.frombuffer(bytearray(self._packed), _ENTRY)
        entries["chunk"] = np.array(chunk_ids)[entries["chunk"]]
        packed = io.BytesIO(entries.tobytes())
        return {term: packed.read(size) for term, size in self._sizes.items()}


class _Row(NamedTuple):
    term: str
    first_chunk_id: int
    entries: bytes


class _Span(NamedTuple):
    """A term's rows whose `first_chunk_id` is from `lowest` to `highest`."""

    term: str
    lowest: int
    highest: int


@dataclass
class _NewRows:
    """Rows to insert, with a list for each column, which is how the databases are given them."""

    terms: list[str] = field(default_factory=list)
    first_chunk_ids: list[int] = field(default_factory=list)
    entries: list[bytes] = field(default_factory=list)

    def add(self, term: str, first_chunk_id: int, entries: bytes) -> None:
        """Add a term's entries, in as many rows as they fill."""
        for start in range(0, len(entries), _FULL_ROW_BYTES):
            if start > 0:
                first_chunk_id, *_ = _PACKED_ENTRY.unpack_from(entries, start)
            self.terms.append(term)
            self.first_chunk_ids.append(first_chunk_id)
            self.entries.append(entries[start : start + _FULL_ROW_BYTES])


def read(tx: Tx, scope_ids: Sequence[int], terms: Collection[str]) -> dict[str, Entries]:
    """Return the entries of each of these terms that occurs in the scopes."""
    rows_by_term: defaultdict[str, list[bytes]] = defaultdict(list)
    parameters = {"scopes": scope_ids, "words": list(terms)}
    for term, packed in tx.connection().execute(_READ, parameters):
        rows_by_term[term].append(packed)
    return {term: np.frombuffer(b"".join(rows), _ENTRY) for term, rows in rows_by_term.items()}


def entries_of(records: Iterable[tuple[int, Source, int, int]]) -> Entries:
    """Make entries, each from a chunk's id, its source, the term's count and the chunk's length."""
    fields = [(chunk_id, count, length, source) for chunk_id, source, count, length in records]
    return np.array(fields, _ENTRY)


def count(tx: Tx, scope_ids: Sequence[int], terms: Collection[str]) -> Counter[str]:
    """Count, for each of these terms, the scopes' chunks that hold it."""
    sizes = tx.connection().execute(_READ_SIZES, {"scopes": scope_ids, "words": list(terms)})
    return Counter({term: size // _PACKED_ENTRY.size for term, size in sizes})


def starting_with(tx: Tx, scope_ids: Sequence[int], prefix: str) -> list[str]:
    """List the first few hundred terms that start with a prefix."""
    terms = (
        select(Posting.term)
        .distinct()
        .where(Posting.scope_id.in_(scope_ids))
        .where(Posting.term >= prefix, Posting.term < prefix + _LAST_CHARACTER)
        .order_by(Posting.term)
        .limit(_MAX_PREFIX_TERMS)
    )
    return list(tx.scalars(terms))


def add(tx: Tx, scope_id: int, entries_by_term: Mapping[str, bytes], first_chunk_id: int) -> None:
    """Store the entries of new chunks, whose lowest id is `first_chunk_id`."""
    due_terms = _due_for_merging(entries_by_term, first_chunk_id)
    small_rows = _take_small_rows(tx, scope_id, due_terms)
    rows = _NewRows()
    for term, entries in entries_by_term.items():
        if earlier := small_rows.get(term):
            rows.add(term, earlier.first_chunk_id, earlier.entries + entries)
        else:
            rows.add(term, first_chunk_id, entries)
    _insert(tx, scope_id, rows)


def remove(tx: Tx, scope_id: int, terms: Collection[str], chunk_ids: Sequence[int]) -> None:
    """Take the entries of these chunks out of the rows of their terms."""
    connection = tx.connection()
    read_span = _READ_SPAN_ON_SQLITE if tx.on_sqlite else _READ_SPAN_ON_POSTGRESQL
    span = {"scope": scope_id, "lowest": min(chunk_ids), "highest": max(chunk_ids)}
    removed_ids = np.array(chunk_ids)
    for words in in_batches(terms):
        old_rows = []
        shortened = _NewRows()
        for term, first, packed in connection.execute(read_span, span | {"words": words}).all():
            row_chunk_ids = np.frombuffer(packed, _ENTRY)["chunk"]
            stays = np.isin(row_chunk_ids, removed_ids, invert=True)
            if stays.all():
                continue
            # As plain bytes, which numpy copies many times faster than records.
            kept = np.frombuffer(packed, _ENTRY_AS_BYTES)[stays].tobytes()
            old_rows.append(_Span(term, first, first))
            shortened.add(term, first, kept)
        _delete(tx, scope_id, old_rows)
        _insert(tx, scope_id, shortened)


def _due_for_merging(terms: Iterable[str], first_chunk_id: int) -> list[str]:
    """Pick one term in `_MERGE_ONE_IN` by hash, so the choice is repeatable and varies by write."""
    shift = zlib.adler32(str(first_chunk_id * _SCATTER).encode())
    return [term for term in terms if (zlib.crc32(term.encode()) + shift) % _MERGE_ONE_IN == 0]


def _take_small_rows(tx: Tx, scope_id: int, terms: list[str]) -> dict[str, _Row]:
    """Delete each term's rows after its last full one, and return them joined into one."""
    if not terms:
        return {}
    stored = tx.connection().execute(_READ_FOR_MERGING, {"scope": scope_id, "words": terms})
    taken: defaultdict[str, list[_Row]] = defaultdict(list)
    for row in sorted(map(_Row._make, stored)):
        if len(row.entries) >= _FULL_ROW_BYTES:
            # Small rows before a full one stay, or the entries would get out of order.
            taken.pop(row.term, None)
        else:
            taken[row.term].append(row)
    spans = [
        _Span(term, rows[0].first_chunk_id, rows[-1].first_chunk_id) for term, rows in taken.items()
    ]
    _delete(tx, scope_id, spans)
    return {
        term: _Row(term, rows[0].first_chunk_id, b"".join(row.entries for row in rows))
        for term, rows in taken.items()
    }


def _delete(tx: Tx, scope_id: int, spans: Sequence[_Span]) -> None:
    if not spans:
        return
    if tx.on_sqlite:
        tx.connection().exec_driver_sql(_DELETE_ON_SQLITE, [(scope_id, *span) for span in spans])
    else:
        arrays = [list(column) for column in zip(*spans, strict=True)]
        tx.connection().exec_driver_sql(_DELETE_ON_POSTGRESQL, [(scope_id, *arrays)])


def _insert(tx: Tx, scope_id: int, rows: _NewRows) -> None:
    """Insert rows in one statement. Row by row, each insert would wait to get the GIL back."""
    if not rows.terms:
        return
    if not tx.on_sqlite:
        arrays = (scope_id, rows.terms, rows.first_chunk_ids, rows.entries)
        tx.connection().exec_driver_sql(_INSERT_ON_POSTGRESQL, [arrays])
        return

    lengths = [len(entries) for entries in rows.entries]
    # SQL's `substr` counts from 1.
    starts = accumulate(lengths[:-1], initial=1)
    layout = list(zip(rows.terms, rows.first_chunk_ids, starts, lengths, strict=True))
    parameters = (scope_id, b"".join(rows.entries), json.dumps(layout))
    tx.connection().exec_driver_sql(_INSERT_ON_SQLITE, parameters)
