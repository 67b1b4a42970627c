"""Confidence in the index of the weightiest memories, so that the best are read off its end."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    order = ["scope_id", "status", "trust", "importance", "confidence", "updated_at", "id"]
    op.drop_index("ix_memories_weightiest", "memories")
    op.create_index("ix_memories_weightiest", "memories", [*order, "role", "expires_at"])
