"""Import the memories and conversations of a ContextForge database."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common.scope_keys import normalise_key
from teamlore_cli.importing.contextforge_database import Database, Row, StoredScope
from teamlore_cli.importing.report import TURNS, Noun, Report, Scope
from teamlore_cli.importing.sqlite_copy import open_copy
from teamlore_cli.importing.upload import Record, Upload

FILE_NAME = "contextforge.db"
_FORMAT = "contextforge"
_MEMORY_COLUMNS = {"id", "scope_type", "scope_key", "memory_key", "content"}
_SCOPE_TYPES = ("repo", "shared", "local")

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
        database = Database(connection)
        if not database.columns("memories") >= _MEMORY_COLUMNS:
            message = f"{file} is a SQLite database, but not ContextForge's."
            raise InvalidRequest(message, code="invalid_export")
        if only_repo:
            scopes = _scopes_of_repo(database, only_repo)
        else:
            scopes = _usable_scopes(database, report)
        upload = Upload(report)
        # Every scope is checked first, so that a missing grant does not leave half an import.
        for scope in scopes.values():
            upload.require_access(scope)
        for stored, scope in scopes.items():
            memories = (_memory_record(row, scope) for row in database.memories(stored))
            upload.add_memories(scope, memories)
            for session_id in database.session_ids(stored):
                turns = _turn_records(report, database.events(stored, session_id))
                _import_session(upload, scope, session_id, turns)
        _count_left_out(report, database, list(scopes) if only_repo else None)
    return report


def _destination(stored: StoredScope) -> Scope | None:
    """Name the scope that a row goes to, or return None if the row names none."""
    if stored.type not in _SCOPE_TYPES or not isinstance(stored.key, str):
        return None
    # The key may be a remote's URL with a password, which the report must not print.
    key = normalise_key(stored.key)
    return Scope(str(stored.type), key) if key else None


def _usable_scopes(database: Database, report: Report) -> dict[StoredScope, Scope]:
    scopes = {}
    for stored in database.scopes():
        if scope := _destination(stored):
            scopes[stored] = scope
        else:
            where = f"the rows with the scope_type {stored.type!r} and the scope_key {stored.key!r}"
            report.add_problem(where, "That is no repo, shared or local scope.")
    return scopes


def _scopes_of_repo(database: Database, repo_key: str) -> dict[StoredScope, Scope]:
    """Find a repo's rows, which may spell its key in several ways."""
    scopes = {}
    other_keys = set()
    for stored in database.scopes():
        scope = _destination(stored)
        if scope is None or scope.type != "repo":
            continue
        if scope.key == repo_key:
            scopes[stored] = scope
        else:
            other_keys.add(scope.key)
    if not scopes:
        known = ", ".join(sorted(other_keys)) or "none"
        raise InvalidRequest(f"The database has no repo {repo_key}. Its repos are: {known}.")
    return scopes


def _memory_record(row: Row, scope: Scope) -> Record:
    tags = _parse_column(row.get("tags_json"), list)
    importance = row.get("importance")
    # The column is declared as an integer, and SQLite keeps a fraction in it all the same.
    if isinstance(importance, float) and math.isfinite(importance):
        importance = round(importance)
    fields = {
        "id": f"{_FORMAT}:{row['id']}",
        "key": row["memory_key"],
        "content": row["content"],
        "category": row.get("category") or None,
        "tags": [tag for tag in tags if str(tag).strip()],
        "importance": importance,
        "active": row.get("status") != "inactive",
        "createdAt": row.get("created_at"),
        "updatedAt": row.get("updated_at"),
    }
    return Record(f"the memory {row['memory_key']} of {scope.key}", fields)


def _import_session(upload: Upload, scope: Scope, session_id: str, turns: Iterator[Record]) -> None:
    report = upload.report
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


def _turn_records(report: Report, rows: Iterator[Row]) -> Iterator[Record]:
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


def _count_left_out(report: Report, database: Database, scopes: list[StoredScope] | None) -> None:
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
