"""What was forgotten or erased, so that no upload brings it back."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "forgotten_sessions",
        sa.Column("author", sa.Text(), primary_key=True),
        sa.Column("external_id", sa.Text(), primary_key=True),
    )
    op.create_table(
        "forgotten_turns",
        sa.Column("author", sa.Text(), primary_key=True),
        sa.Column("external_id", sa.Text(), primary_key=True),
        sa.Column("said_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "erased_texts",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("length", _INT, nullable=False),
        sa.Column("checksum", _INT, nullable=False),
    )
