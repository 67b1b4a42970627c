"""Query a ContextForge database.

Rows are read by their columns' names, so that older and newer versions of its schema both work.
"""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

Row = dict[str, Any]

_IN_SCOPE = "scope_type = ? AND scope_key = ?"


class StoredScope(NamedTuple):
    """A scope as the rows spell it. SQLite lets a damaged row hold a value of any type."""

    type: object
    key: object


class Database:
    """The queries that an import needs."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # A virtual table has no root page. It is an index, and may need an extension to be read.
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        names = connection.execute(query)
        self.tables: list[str] = [name for (name,) in names]

    def columns(self, table: str) -> set[str]:
        names = self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        return {name for (name,) in names}

    def scopes(self) -> list[StoredScope]:
        query = "SELECT DISTINCT scope_type, scope_key FROM memories"
        if "raw_events" in self.tables:
            query += " UNION SELECT scope_type, scope_key FROM raw_events"
        return [StoredScope(*row) for row in self._connection.execute(f"{query} ORDER BY 1, 2")]

    def memories(self, scope: StoredScope) -> Iterator[Row]:
        query = f"SELECT * FROM memories WHERE {_IN_SCOPE} ORDER BY rowid"
        return map(_as_row, self._connection.execute(query, scope))

    def session_ids(self, scope: StoredScope) -> list[str]:
        if "raw_events" not in self.tables:
            return []
        query = f"SELECT session_id FROM raw_events WHERE {_IN_SCOPE}"
        rows = self._connection.execute(f"{query} GROUP BY session_id ORDER BY min(rowid)", scope)
        return [session_id for (session_id,) in rows]

    def events(self, scope: StoredScope, session_id: str) -> Iterator[Row]:
        query = f"SELECT * FROM raw_events WHERE {_IN_SCOPE} AND session_id = ?"
        rows = self._connection.execute(f"{query} ORDER BY created_at, rowid", [*scope, session_id])
        return map(_as_row, rows)

    def count(self, table: str, scopes: list[StoredScope] | None) -> int:
        """Count a table's rows, or those that name one of these scopes."""
        quoted_name = table.replace('"', '""')
        query = f'SELECT count(*) FROM "{quoted_name}"'
        if scopes is None:
            return int(self._connection.execute(query).fetchone()[0])
        if not {"scope_type", "scope_key"} <= self.columns(table):
            return 0
        query += f" WHERE {_IN_SCOPE}"
        return sum(self._connection.execute(query, scope).fetchone()[0] for scope in scopes)


def _as_row(stored: sqlite3.Row) -> Row:
    """Read a row. A tool such as the sqlite3 shell's `readfile` stores a text as a blob."""
    row = dict(stored)
    for column, value in row.items():
        if isinstance(value, bytes):
            row[column] = value.decode(errors="replace")
    return row
