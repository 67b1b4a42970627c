"""A memory's expiry as a column, so that every reader can leave expired memories out."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("memories", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.create_index("ix_memories_scope_id_expires_at", "memories", ["scope_id", "expires_at"])
    op.create_index("ix_memories_scope_id_role", "memories", ["scope_id", "role"])
    # A briefing counts its memories from this index alone.
    weightiest = ["scope_id", "status", "trust", "importance", "updated_at", "role", "expires_at"]
    op.drop_index("ix_memories_weightiest", "memories")
    op.create_index("ix_memories_weightiest", "memories", weightiest)

    memories = sa.table(
        "memories",
        sa.column("id"),
        sa.column("details", sa.JSON()),
        sa.column("expires_at", sa.DateTime(timezone=True)),
    )
    expiry = memories.c.details["expiresAt"].as_string()
    connection = op.get_bind()
    expiring = connection.execute(sa.select(memories.c.id, expiry).where(expiry.is_not(None)))
    for memory_id, expires_at in expiring.all():
        moment = datetime.fromisoformat(expires_at).astimezone(UTC)
        connection.execute(
            memories.update().where(memories.c.id == memory_id).values(expires_at=moment)
        )
