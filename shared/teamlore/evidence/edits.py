"""Which conversation edited which file.

Each edit has a row of its own, which goes when its turn is erased.
"""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Integer, cast, func, insert, literal, select

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence.models import EventColumns, FileEdit, Session
from teamlore.scopes.models import ScopeIds

# Paths are indexed, and PostgreSQL refuses index rows over about 2,700 bytes.
_PATH_BYTES = 2_000
_OUTSIDE_THE_REPO = re.compile(r"/|~/|[A-Za-z]:/|\.\.?(?:/|$)")
_INSERT_EDITS = insert(FileEdit)


class LastEdit(NamedTuple):
    """A conversation's last edit of the files that were asked about."""

    # The row's id, and the id that operations take as `sessionId`.
    session_id: int
    external_id: str
    path: str
    branch: str | None
    seq: int
    at: datetime
    author: str


def track(tx: Tx, session: Session, events: Sequence[EventColumns]) -> None:
    """Record the edits among the events that were just appended to a conversation."""
    rows = []
    for event in events:
        path = edited_path(event["details"])
        if path is None:
            continue
        rows.append(
            {
                "session_id": session.id,
                "seq": event["seq"],
                "scope_id": session.scope_id,
                "path": path,
                "name": posixpath.basename(path),
                "branch": event["branch"],
                "author": event["author"],
                # The session's time is never in the future, as that of a wrong clock may be.
                "at": min(event["created_at"], session.last_event_at or event["created_at"]),
            }
        )
    if rows:
        tx.connection().execute(_INSERT_EDITS, rows)


def sessions_that_edited(tx: Tx, scope_ids: ScopeIds, path: str) -> list[LastEdit]:
    """List the conversations that edited a file, newest first.

    `app.py` means any file whose path ends so, and `/src/app.py` only that file. A path that names
    no edited file is taken as a folder, and so is one that ends with a slash.
    """
    is_folder = path.endswith(("/", "\\"))
    wanted = normal_path(path)
    if not is_folder:
        found = _last_edits(tx, scope_ids, _is_file(wanted))
        if found or wanted.startswith("/"):
            return found
    return _last_edits(tx, scope_ids, _is_in_folder(wanted))


def normal_path(path: str) -> str:
    """Write a path as it is stored. macOS may spell an accent as two characters."""
    composed = unicodedata.normalize("NFC", path)
    return posixpath.normpath(composed.replace("\\", "/"))


def edited_path(metadata: JsonObject | None) -> str | None:
    """Return the file of the repo that an event with this metadata changed, if any."""
    fact = facts.fact_in(metadata)
    if not isinstance(fact, facts.FileChanged):
        return None
    path = normal_path(fact.path)
    if _OUTSIDE_THE_REPO.match(path) or len(path.encode()) > _PATH_BYTES:
        return None
    return path


def _is_file(wanted: str) -> ColumnElement[bool]:
    if wanted.startswith("/"):
        return FileEdit.path == wanted.removeprefix("/")
    # `substr`, because LIKE ignores case in SQLite alone.
    start = cast(func.length(FileEdit.path) - len(wanted) + 1, Integer)
    has_ending = func.substr(literal("/") + FileEdit.path, start) == f"/{wanted}"
    return (FileEdit.name == posixpath.basename(wanted)) & has_ending


def _is_in_folder(wanted: str) -> ColumnElement[bool]:
    if wanted in (".", "/"):
        return FileEdit.path != ""
    rooted = literal("/") + FileEdit.path
    if wanted.startswith("/"):
        return func.substr(rooted, 1, len(wanted) + 1) == f"{wanted}/"
    # The two databases have no common function that finds one text in another.
    return func.replace(rooted, f"/{wanted}/", "") != rooted


def _last_edits(tx: Tx, scope_ids: ScopeIds, condition: ColumnElement[bool]) -> list[LastEdit]:
    last = (
        select(FileEdit.session_id, func.max(FileEdit.seq).label("seq"))
        .where(FileEdit.scope_id.in_(scope_ids), condition)
        .group_by(FileEdit.session_id)
        .subquery()
    )
    edits = (
        select(
            FileEdit.session_id,
            Session.external_id,
            FileEdit.path,
            FileEdit.branch,
            FileEdit.seq,
            FileEdit.at,
            FileEdit.author,
        )
        .join(last, (last.c.session_id == FileEdit.session_id) & (last.c.seq == FileEdit.seq))
        .join(Session, Session.id == FileEdit.session_id)
        .order_by(FileEdit.at.desc(), FileEdit.session_id.desc())
    )
    return [LastEdit(*row) for row in tx.execute(edits)]
