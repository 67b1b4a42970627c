"""What fixed each failed command, and the lessons that were made of those fixes."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "fixes",
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("seq", _INT, primary_key=True),
        sa.Column("signature_digest", sa.Text(), primary_key=True),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id"), nullable=False),
        sa.Column("failed_seq", _INT, nullable=False),
        sa.Column("explained_seq", _INT),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("replacement", sa.Text()),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("remedies", sa.JSON(), nullable=False),
        sa.Column("explanation", sa.Text()),
        sa.Column("is_edit", sa.Boolean(), nullable=False),
        sa.Column("is_explained", sa.Boolean(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index(
        "ix_fixes_scope_id_signature_digest_at", "fixes", ["scope_id", "signature_digest", "at"]
    )

    op.create_table(
        "fix_lessons",
        sa.Column("proposal_id", _INT, sa.ForeignKey("proposals.id"), primary_key=True),
        sa.Column("signature_digest", sa.Text(), nullable=False),
    )
    op.create_index("ix_fix_lessons_signature_digest", "fix_lessons", ["signature_digest"])
