"""The hot tier, the graph, sleep cycles, and how memories fare in use."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TEXT, _TIME, _JSON = sa.Text(), sa.DateTime(timezone=True), sa.JSON(none_as_null=True)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _reference(name: str, table: str, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, _INT, sa.ForeignKey(f"{table}.id"), nullable=False, **more)


def _create_in_scope(name: str, *parts: Any, indexes: tuple[str, ...]) -> None:
    serial = sa.Column("id", _INT, primary_key=True)
    op.create_table(
        name, serial, _reference("scope_id", "scopes"), *parts, sqlite_autoincrement=True
    )
    _index_in_scope(name, *indexes)


def _index_in_scope(table: str, *indexes: str) -> None:
    for columns in (["scope_id", *each.split()] for each in indexes):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)


def upgrade() -> None:
    for table in ("memories", "memory_versions", "proposals"):
        op.add_column(table, sa.Column("details", _JSON))
    op.add_column("memory_versions", sa.Column("link", _TEXT))
    kind: Any
    for name, kind, default in (
        ("role", _TEXT, "fact"),
        *((name, sa.Double(), "0.5") for name in ("weight", "confidence")),
        *((name, _INT, "0") for name in ("positives", "negatives", "examined")),
    ):
        op.add_column("memories", sa.Column(name, kind, nullable=False, server_default=default))
    for name in ("first_positive_at", "graduated_at", "revised_at"):
        op.add_column("memories", sa.Column(name, _TIME))
    _index_in_scope("memories", "id", "examined id")
    op.add_column("index_totals", sa.Column("revision", _INT, nullable=False, server_default="0"))
    op.add_column("index_totals", sa.Column("changed_at", _TIME))
    op.create_table(
        "hot_rows",
        _reference("session_id", "sessions", primary_key=True),
        sa.Column("seq", _INT, primary_key=True),
        sa.Column("content_hash", _TEXT, nullable=False, index=True),
        *_required(_TIME, "seen_at"),
    )
    _create_graph()
    _create_cycles()


def _create_graph() -> None:
    _create_in_scope(
        "entities",
        *_required(_TEXT, "key", "name", "type", "canonical"),
        *_required(sa.Boolean(), "stays_apart"),
        *_required(_TIME, "first_seen", "last_seen"),
        sa.UniqueConstraint("scope_id", "key"),
        indexes=("canonical",),
    )
    op.create_table(
        "mentions",
        _reference("memory_id", "memories", primary_key=True),
        sa.Column("key", _TEXT, primary_key=True),
        _reference("scope_id", "scopes"),
    )
    _index_in_scope("mentions", "key")
    _create_in_scope(
        "relations",
        _reference("memory_id", "memories"),
        *_required(_TEXT, "source", "target", "type"),
        *_required(sa.Boolean(), "by_model"),
        *_required(sa.Double(), "weight"),
        *_required(_TIME, "valid_from", "touched_at"),
        sa.Column("valid_until", _TIME),
        sa.UniqueConstraint("memory_id", "source", "target", "type"),
        indexes=("source", "target"),
    )


def _create_cycles() -> None:
    _create_in_scope(
        "cycles",
        sa.Column("job_id", _TEXT, nullable=False, unique=True),
        *_required(_TEXT, "plan"),
        sa.Column("phase", _TEXT),
        *_required(_INT, "cursor"),
        *_required(_JSON, "state", "skipped"),
        *_required(_TIME, "started_at"),
        sa.Column("finished_at", _TIME),
        indexes=("plan id",),
    )
    _create_in_scope(
        "cycle_changes",
        _reference("cycle_id", "cycles", index=True),
        *_required(_TEXT, "did", "reason"),
        *_required(_INT, "subject_id"),
        sa.Column("other_id", _INT),
        sa.Column("version", _INT),
        *_required(_TIME, "created_at"),
        sa.Column("undone_at", _TIME),
        indexes=("did",),
    )
    op.create_table(
        "claim_keys",
        sa.Column("scope_id", _INT, primary_key=True),
        sa.Column("key", _INT, primary_key=True),
        *_required(_INT, "memory_id"),
        sqlite_with_rowid=False,
    )
    _create_in_scope(
        "retrievals",
        sa.Column("memory_id", _INT, index=True),
        sa.Column("hot_id", _INT, index=True),
        *_required(_TIME, "created_at"),
        sa.Column("outcome", _TEXT),
        sa.Column("details", _JSON),
        indexes=("created_at",),
    )
