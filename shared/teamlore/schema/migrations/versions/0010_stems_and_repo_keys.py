"""Stem the index's terms in scripts other than Latin, and give each repo its canonical key."""

from collections import defaultdict
from struct import Struct

import sqlalchemy as sa
from alembic import op

from teamlore.common.scope_keys import canonical_key
from teamlore.common.stems import stem

revision = "0010"
down_revision = "0009"

# The chunk's id, how often the term occurs in it, its length and its source.
_ENTRY = Struct("<qHHB")
_ENTRIES_IN_A_ROW = 512
_FIRST_GREEK_LETTER = "\u0370"

_postings = sa.table(
    "postings",
    sa.column("scope_id"),
    sa.column("term"),
    sa.column("first_chunk_id"),
    sa.column("entries", sa.LargeBinary()),
)
_scopes = sa.table("scopes", sa.column("id"), sa.column("type"), sa.column("key"))
_aliases = sa.table("scope_aliases", sa.column("alias"), sa.column("scope_id"))
_sessions = sa.table("sessions", sa.column("scope_id"))


def upgrade() -> None:
    connection = op.get_bind()
    for scope_id in connection.scalars(sa.select(_scopes.c.id)).all():
        _stem_terms(connection, scope_id)
    _add_canonical_keys(connection)


def _stem_terms(connection: sa.Connection, scope_id: int) -> None:
    """Join the postings of a word's forms under its stem. No text needs to be read again."""
    is_not_latin = (_postings.c.scope_id == scope_id) & (_postings.c.term >= _FIRST_GREEK_LETTER)
    stored = sa.select(_postings.c.term, _postings.c.entries).where(is_not_latin)
    old_rows = connection.execute(stored).all()
    if all(stem(term) == term for term, _ in old_rows):
        return

    entries_by_stem: defaultdict[str, bytearray] = defaultdict(bytearray)
    for term, entries in old_rows:
        entries_by_stem[stem(term)] += entries
    new_rows = []
    for term, entries in entries_by_stem.items():
        for first_chunk_id, packed in _rows_of(entries):
            row = {"term": term, "first_chunk_id": first_chunk_id, "entries": packed}
            new_rows.append(row | {"scope_id": scope_id})
    connection.execute(_postings.delete().where(is_not_latin))
    connection.execute(_postings.insert(), new_rows)


def _rows_of(entries: bytearray) -> list[tuple[int, bytes]]:
    """Sort entries by chunk, add up those of one chunk, and cut them into rows."""
    counts: defaultdict[tuple[int, int, int], int] = defaultdict(int)
    for chunk_id, count, length, source in _ENTRY.iter_unpack(entries):
        counts[chunk_id, length, source] += count
    joined = [
        (chunk_id, count, length, source)
        for (chunk_id, length, source), count in sorted(counts.items())
    ]

    rows = []
    for start in range(0, len(joined), _ENTRIES_IN_A_ROW):
        first_chunk_id, *_ = joined[start]
        row = joined[start : start + _ENTRIES_IN_A_ROW]
        rows.append((first_chunk_id, b"".join(_ENTRY.pack(*entry) for entry in row)))
    return rows


def _add_canonical_keys(connection: sa.Connection) -> None:
    """Rename each scope whose key has changed. The old key stays as an alias.

    If one repo has several scopes, the one with most sessions gets the key, unless it is taken.
    """
    taken = set(connection.scalars(sa.select(_aliases.c.alias)))
    session_count = sa.select(sa.func.count()).where(_sessions.c.scope_id == _scopes.c.id)
    busiest_first = (
        sa.select(_scopes.c.id, _scopes.c.key, _aliases.c.alias)
        .join(_aliases, _aliases.c.scope_id == _scopes.c.id)
        .where(_scopes.c.type.in_(["repo", "local"]))
        .order_by(session_count.scalar_subquery().desc(), _scopes.c.id)
    )
    for scope_id, old_key, old_alias in connection.execute(busiest_first).all():
        new_key = canonical_key(old_key)
        # An alias is the scope's type, any owner, and then a key.
        new_alias = old_alias.removesuffix(old_key) + new_key
        if not old_alias.endswith(old_key) or new_alias in taken:
            continue
        taken.add(new_alias)
        connection.execute(_aliases.insert().values(alias=new_alias, scope_id=scope_id))
        connection.execute(_scopes.update().where(_scopes.c.id == scope_id).values(key=new_key))
