"""The digests of the lines that edits added, for `blame`."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "line_edits",
        sa.Column("id", _INT, primary_key=True),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id"), nullable=False),
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("written", sa.JSON(), nullable=False),
        sa.UniqueConstraint("session_id", "external_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_line_edits_scope_id_salt", "line_edits", ["scope_id", "salt"])

    op.create_table(
        "line_postings",
        sa.Column("scope_id", _INT, primary_key=True),
        sa.Column("digest", _INT, primary_key=True),
        sa.Column("edit_id", _INT, sa.ForeignKey("line_edits.id"), primary_key=True),
    )
    op.create_index("ix_line_postings_edit_id", "line_postings", ["edit_id"])
