"""Which conversation edited which file, filled from the turns that are stored already."""

import posixpath
import re
import unicodedata

import sqlalchemy as sa
from alembic import op

from teamlore.db.base import ForgivingJson, ForgivingTime, UtcTime

revision = "0014"
down_revision = "0013"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_FEEDS = ("memforge:hot", "continuity:log", "git:commits", "git:instructions")
_OUTSIDE_THE_REPO = re.compile(r"/|~/|[A-Za-z]:/|\.\.?(?:/|$)")
_PATH_BYTES = 2_000
_ROWS_AT_ONCE = 2_000

_EVENTS = sa.table(
    "events",
    sa.column("id", _INT),
    sa.column("session_id"),
    sa.column("seq"),
    sa.column("branch"),
    sa.column("author"),
    sa.column("details", ForgivingJson()),
    sa.column("created_at", ForgivingTime()),
)
_SESSIONS = sa.table(
    "sessions",
    sa.column("id"),
    sa.column("scope_id"),
    sa.column("external_id"),
    sa.column("last_event_at", UtcTime()),
)


def upgrade() -> None:
    edits = op.create_table(
        "file_edits",
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("seq", _INT, primary_key=True),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id"), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    for column in ("path", "name", "at"):
        op.create_index(f"ix_file_edits_scope_id_{column}", "file_edits", ["scope_id", column])
    _fill(edits)


def _fill(edits: sa.Table) -> None:
    connection = op.get_bind()
    # Matched as text, because SQLite's JSON functions fail on a corrupt row.
    may_be_edit = sa.cast(_EVENTS.c.details, sa.Text()).like('%"file"%')
    candidates = (
        sa.select(_EVENTS, _SESSIONS.c.scope_id, _SESSIONS.c.last_event_at)
        .join_from(_EVENTS, _SESSIONS, _SESSIONS.c.id == _EVENTS.c.session_id)
        .where(may_be_edit, _SESSIONS.c.external_id.not_in(_FEEDS))
        .order_by(_EVENTS.c.id)
        .limit(_ROWS_AT_ONCE)
    )
    last_id = 0
    while events := connection.execute(candidates.where(_EVENTS.c.id > last_id)).all():
        last_id = events[-1].id
        rows = []
        for event in events:
            path = _edited_path(event.details)
            if path is None:
                continue
            rows.append(
                {
                    "session_id": event.session_id,
                    "seq": event.seq,
                    "scope_id": event.scope_id,
                    "path": path,
                    "name": posixpath.basename(path),
                    "branch": event.branch,
                    "author": event.author,
                    "at": min(event.created_at, event.last_event_at or event.created_at),
                }
            )
        if rows:
            connection.execute(edits.insert(), rows)


def _edited_path(details: object) -> str | None:
    fact = details.get("fact") if isinstance(details, dict) else None
    if not isinstance(fact, dict) or fact.get("type") != "file":
        return None
    if not isinstance(fact.get("path"), str):
        return None
    composed = unicodedata.normalize("NFC", fact["path"])
    path = posixpath.normpath(composed.replace("\\", "/"))
    if _OUTSIDE_THE_REPO.match(path) or len(path.encode()) > _PATH_BYTES:
        return None
    return path
