"""Waiting bulk jobs get an index of their own, by scope, so that scopes can take turns."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

_READY = "status = 'queued' AND republish_at IS NULL"


def upgrade() -> None:
    op.drop_index("ix_jobs_ready", "jobs")
    _index_ready_jobs("live", ["kind"])
    _index_ready_jobs("bulk", ["kind", "scope_id"])


def _index_ready_jobs(lane: str, columns: list[str]) -> None:
    condition = sa.text(f"{_READY} AND lane = '{lane}'")
    op.create_index(
        f"ix_jobs_ready_{lane}",
        "jobs",
        [*columns, sa.text("priority DESC"), "id"],
        sqlite_where=condition,
        postgresql_where=condition,
    )
