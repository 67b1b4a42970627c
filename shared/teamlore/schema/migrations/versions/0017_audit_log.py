"""The audit log, and when a token expires and was last used."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("tokens", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.add_column("tokens", sa.Column("last_used_at", sa.DateTime(timezone=True)))

    op.create_table(
        "audit_log",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("by_agent", sa.Boolean(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id")),
        sa.Column("subject", sa.Text(), nullable=False),
    )
    op.create_index("ix_audit_log_scope_id", "audit_log", ["scope_id"])
