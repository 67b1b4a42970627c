"""Load a conversation from OpenCode's database, or from the output of `opencode export`.

A session has messages, and a message has parts. Both sources hold the same JSON for those two.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from teamlore_cli.capture.transcripts.databases import open_read_only
from teamlore_cli.capture.transcripts.lines import ReaderFailed
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_objects,
    as_text,
    parse_embedded_json,
)

# A subagent's session has a parent. A fork starts with copies that are older than itself.
_CONVERSATIONS = """
    SELECT id FROM session
    WHERE parent_id IS NULL AND EXISTS (
        SELECT 1 FROM message
        WHERE session_id = session.id AND message.time_created >= session.time_created
    )
    ORDER BY time_created
"""
_LAST_CHANGE = """
    SELECT max(time_updated) FROM (
        SELECT time_updated FROM session WHERE id = :id
        UNION ALL
        SELECT time_updated FROM message WHERE session_id = :id
    )
"""
_MESSAGES_WITH_SUBAGENTS = """
    WITH RECURSIVE family(id) AS (
        VALUES (:id)
        UNION
        SELECT session.id FROM session JOIN family ON session.parent_id = family.id
    )
    SELECT id, session_id, data FROM message WHERE session_id IN family ORDER BY time_created, id
"""
_SESSION = "SELECT * FROM session WHERE id = :id"
_PARTS = "SELECT id, data FROM part WHERE message_id = :id ORDER BY id"


class Conversation(NamedTuple):
    """A session, in the shape of an export."""

    session: Record
    # Oldest first. From a database, they include those of the session's subagents.
    messages: list[Record]
    # Takes a message's id. Parts hold the tools' output, so they are loaded only when needed.
    parts_of: Callable[[str], list[Record]]


def from_export(document: Record) -> Conversation:
    messages = []
    parts_by_message = {}
    for entry in as_objects(document.get("messages")):
        message = as_object(entry.get("info"))
        messages.append(message)
        parts_by_message[as_text(message.get("id"))] = as_objects(entry.get("parts"))
    session = as_object(document.get("info"))
    return Conversation(session, messages, lambda id_: parts_by_message[id_])


@contextlib.contextmanager
def from_database(path: Path) -> Iterator[Conversation]:
    """Open the conversation at `<database>/<session id>`."""
    with open_read_only(path.parent) as connection:
        session = _load_session(connection, path.name)
        rows = connection.execute(_MESSAGES_WITH_SUBAGENTS, {"id": path.name})
        messages = [_record_in(row) | {"sessionID": row["session_id"]} for row in rows]

        def parts_of(message_id: str) -> list[Record]:
            return [_record_in(row) for row in connection.execute(_PARTS, {"id": message_id})]

        yield Conversation(session, messages, parts_of)


def session_ids(database: Path) -> list[str]:
    with open_read_only(database) as connection:
        return [row["id"] for row in connection.execute(_CONVERSATIONS)]


def changed_at(path: Path) -> float | None:
    with open_read_only(path.parent) as connection:
        (milliseconds,) = connection.execute(_LAST_CHANGE, {"id": path.name}).fetchone()
    return milliseconds / 1_000 if milliseconds else None


def _load_session(connection: sqlite3.Connection, session_id: str) -> Record:
    row = connection.execute(_SESSION, {"id": session_id}).fetchone()
    if row is None:
        raise ReaderFailed("the database holds no such conversation")
    return {
        "id": row["id"],
        "parentID": row["parent_id"],
        "directory": row["directory"],
        "permission": parse_embedded_json(row["permission"]),
        "revert": parse_embedded_json(row["revert"]),
        "time": {"created": row["time_created"]},
    }


def _record_in(row: sqlite3.Row) -> Record:
    """Return a row's JSON. A damaged row gives only its id, and so counts as an unknown record."""
    return as_object(parse_embedded_json(row["data"])) | {"id": row["id"]}
