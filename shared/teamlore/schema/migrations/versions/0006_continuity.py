"""Open risks, and the indexes by which a briefing finds a task and passes over it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "open_risks",
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("external_id", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("is_failure", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_open_risks_session_id_subject", "open_risks", ["session_id", "subject"])
    op.create_index("ix_memories_scope_id_category", "memories", ["scope_id", "category"])
    op.drop_index("ix_memories_weightiest", "memories")
    order = ["scope_id", "status", "trust", "importance", "updated_at", "role"]
    op.create_index("ix_memories_weightiest", "memories", order)
