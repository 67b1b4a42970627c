"""Import the memories and conversations of a ContextForge database.

Rows are read by their columns' names, so that older and newer versions of its schema both work.
"""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common.scope_keys import normalise_key
from teamlore_cli.importing.report import TURNS, Noun, Report, Scope
from teamlore_cli.importing.sqlite_copy import open_copy
from teamlore_cli.importing.upload import Record, Upload

FILE_NAME = "contextforge.db"
_FORMAT = "contextforge"
_MEMORY_COLUMNS = {"id", "scope_type", "scope_key", "memory_key", "content"}
_IN_SCOPE = "scope_type = ? AND scope_key = ?"

_DISTILLED_AGAIN = "teamlore distills the imported turns itself."
# The tables that hold a person's data and are not carried, with the reason.
_LEFT_OUT = {
    "checkpoints": (Noun("checkpoint", "checkpoints"), _DISTILLED_AGAIN),
    "working_summaries": (Noun("working summary", "working summaries"), _DISTILLED_AGAIN),
    "session_working_context": (
        Noun("working context", "working contexts"),
        "It is the passing state of one session.",
    ),
    "memory_candidate_index": (
        Noun("candidate", "candidates"),
        "Only a promoted one arrives, as its memory.",
    ),
    "memory_update_candidates": (
        Noun("update candidate", "update candidates"),
        "Only an applied one arrives, in its memory.",
    ),
    "memory_events": (
        Noun("entry of a memory's history", "entries of the memories' histories"),
        "A memory arrives as it stands now.",
    ),
}
# The starts of the names of tables that hold only indexes and bookkeeping.
_INTERNAL_TABLES = ("sqlite_", "schema_", "memory_fts", "embedding_")


def import_database(file: Path, only_repo: str | None, *, dry_run: bool) -> Report:
    """Send each row to the scope that it names. With `only_repo`, skip all other scopes."""
    report = Report(_FORMAT, dry_run)
    with open_copy(file) as connection:
        database = _Database(connection)
        if not database.columns("memories") >= _MEMORY_COLUMNS:
            message = f"{file} is a SQLite database, but not ContextForge's."
            raise InvalidRequest(message, code="invalid_export")
        scopes = _chosen_scopes(database.scopes(), only_repo)
        upload = Upload(report)
        # Every scope is checked first, so that a missing grant does not leave half an import.
        for scope in scopes:
            upload.require_access(scope)
        for scope in scopes:
            upload.add_memories(scope, map(_memory_record, database.memories(scope)))
            for session_id in database.session_ids(scope):
                _import_session(upload, database, scope, session_id)
        _count_left_out(report, database, scopes if only_repo else None)
    return report


class _Database:
    """The queries that an import needs."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables: list[str] = [name for (name,) in names]

    def columns(self, table: str) -> set[str]:
        names = self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        return {name for (name,) in names}

    def scopes(self) -> list[Scope]:
        query = "SELECT DISTINCT scope_type, scope_key FROM memories"
        if "raw_events" in self.tables:
            query += " UNION SELECT scope_type, scope_key FROM raw_events"
        return [Scope(*row) for row in self._connection.execute(f"{query} ORDER BY 1, 2")]

    def memories(self, scope: Scope) -> Iterator[dict[str, Any]]:
        query = f"SELECT * FROM memories WHERE {_IN_SCOPE} ORDER BY rowid"
        return map(dict, self._connection.execute(query, scope))

    def session_ids(self, scope: Scope) -> list[str]:
        if "raw_events" not in self.tables:
            return []
        query = f"SELECT session_id FROM raw_events WHERE {_IN_SCOPE}"
        rows = self._connection.execute(f"{query} GROUP BY session_id ORDER BY min(rowid)", scope)
        return [session_id for (session_id,) in rows]

    def events(self, scope: Scope, session_id: str) -> Iterator[dict[str, Any]]:
        query = f"SELECT * FROM raw_events WHERE {_IN_SCOPE} AND session_id = ?"
        rows = self._connection.execute(f"{query} ORDER BY created_at, rowid", [*scope, session_id])
        return map(dict, rows)

    def count(self, table: str, scopes: list[Scope] | None) -> int:
        """Count a table's rows, or those that name one of these scopes."""
        quoted_name = table.replace('"', '""')
        query = f'SELECT count(*) FROM "{quoted_name}"'
        if scopes is None:
            return int(self._connection.execute(query).fetchone()[0])
        if not {"scope_type", "scope_key"} <= self.columns(table):
            return 0
        query += f" WHERE {_IN_SCOPE}"
        return sum(self._connection.execute(query, scope).fetchone()[0] for scope in scopes)


def _chosen_scopes(scopes: list[Scope], only_repo: str | None) -> list[Scope]:
    if only_repo is None:
        return scopes
    repos = [scope for scope in scopes if scope.type == "repo"]
    chosen = [scope for scope in repos if normalise_key(scope.key) == only_repo]
    if not chosen:
        known = ", ".join(normalise_key(scope.key) for scope in repos) or "none"
        raise InvalidRequest(f"The database has no repo {only_repo}. Its repos are: {known}.")
    return chosen


def _memory_record(row: dict[str, Any]) -> Record:
    fields = {
        "id": f"{_FORMAT}:{row['id']}",
        "key": row["memory_key"],
        "content": row["content"],
        "category": row.get("category") or None,
        "tags": _parse_column(row.get("tags_json"), list),
        "importance": row.get("importance"),
        "active": row.get("status") != "inactive",
        "createdAt": row.get("created_at"),
        "updatedAt": row.get("updated_at"),
    }
    # The column is declared as an integer, and SQLite keeps a fraction in it all the same.
    if isinstance(fields["importance"], float):
        fields["importance"] = round(fields["importance"])
    return Record(f"the memory {row['memory_key']} of {row['scope_key']}", fields)


def _import_session(upload: Upload, database: _Database, scope: Scope, session_id: str) -> None:
    report = upload.report
    turns = _turn_records(report, database.events(scope, session_id))
    try:
        first_turns = upload.client.call(
            "list_events", scope.as_arguments(), sessionId=session_id, limit=1
        )
    except (InvalidRequest, LimitExceeded) as error:
        report.add_problem(f"the session {session_id}", error.message)
        return
    # Both systems give a transcript the same session id, and its turns may get different ids.
    if first_turns and first_turns[0]["metadata"].get("importedFrom") != _FORMAT:
        why = "teamlore has its own record of the conversation."
        report.leave_out(TURNS, why, count=sum(1 for _ in turns))
    else:
        upload.add_events(scope, session_id, turns)


def _turn_records(report: Report, rows: Iterator[dict[str, Any]]) -> Iterator[Record]:
    for row in rows:
        if row.get("role") not in ("user", "assistant"):
            why = "teamlore stores only what a person or an assistant said."
            report.leave_out(Noun("tool or system event", "tool or system events"), why)
            continue
        metadata = _parse_column(row.get("metadata_json"), dict)
        fields = {
            # Claude Code's own id lets a later `ingest` recognise the turn.
            "id": metadata.get("claudeUuid") or row.get("id"),
            "role": row["role"],
            "content": row.get("content"),
            # For a transcript's turn, `created_at` is only when ContextForge read it.
            "createdAt": metadata.get("timestamp") or row["created_at"],
            "metadata": metadata | {"importedFrom": _FORMAT},
        }
        yield Record(f"the event {row.get('id')}", fields)


def _parse_column(text: object, json_type: type) -> Any:
    """Read a column of JSON. As in ContextForge, a damaged one counts as empty."""
    try:
        value = json.loads(str(text))
    except (ValueError, RecursionError):
        return json_type()
    return value if isinstance(value, json_type) else json_type()


def _count_left_out(report: Report, database: _Database, scopes: list[Scope] | None) -> None:
    other_tables = []
    other_rows = 0
    for table in database.tables:
        if table in ("memories", "raw_events") or table.startswith(_INTERNAL_TABLES):
            continue
        count = database.count(table, scopes)
        if table in _LEFT_OUT:
            noun, why = _LEFT_OUT[table]
            report.leave_out(noun, why, count)
        elif count:
            other_tables.append(table)
            other_rows += count
    why = f"teamlore does not read {', '.join(other_tables)}."
    report.leave_out(Noun("other row", "other rows"), why, other_rows)
