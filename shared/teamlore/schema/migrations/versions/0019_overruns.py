"""Calls that cost more than their worst case, and replies that were refusals."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_OVERRAN = sa.text("overrun IS NOT NULL")


def upgrade() -> None:
    op.add_column("provider_calls", sa.Column("overrun", _INT))
    op.create_index(
        "ix_provider_calls_overran",
        "provider_calls",
        ["model", "overrun"],
        sqlite_where=_OVERRAN,
        postgresql_where=_OVERRAN,
    )
    op.add_column(
        "replies", sa.Column("refused", sa.Boolean(), nullable=False, server_default=sa.false())
    )
