"""The files that memories cite, and indexes for forks and briefings."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("memories", "memory_versions", "proposals"):
        op.add_column(table, sa.Column("cites", sa.JSON(none_as_null=True)))
    op.create_index("ix_events_external_id", "events", ["external_id"])
    op.create_index(
        "ix_memories_weightiest",
        "memories",
        ["scope_id", "status", "trust", "importance", "updated_at"],
    )
