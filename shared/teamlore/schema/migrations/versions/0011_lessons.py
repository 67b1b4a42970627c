"""The paragraphs that may state lessons, the log of what agents were told, and a repo's policy."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)
_HAS_UNLEARNED = sa.text("distilled_seq > learned_seq")
_IS_UNJUDGED = sa.text("judged_at IS NULL")


def upgrade() -> None:
    op.add_column(
        "scopes",
        sa.Column("reviewed_only", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    # Every session starts at 0, so the workers go on to read the whole history.
    op.add_column("sessions", sa.Column("learned_seq", _INT, nullable=False, server_default="0"))
    op.create_index(
        "ix_sessions_unlearned",
        "sessions",
        ["id"],
        sqlite_where=_HAS_UNLEARNED,
        postgresql_where=_HAS_UNLEARNED,
    )

    op.create_table(
        "paragraphs",
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("seq", _INT, primary_key=True),
        sa.Column("position", _INT, primary_key=True),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id"), nullable=False),
        sa.Column("voice", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("judged_at", _TIME),
    )
    op.create_index(
        "ix_paragraphs_unjudged",
        "paragraphs",
        ["scope_id", "session_id"],
        sqlite_where=_IS_UNJUDGED,
        postgresql_where=_IS_UNJUDGED,
    )

    op.create_table(
        "uses",
        sa.Column("uuid", sa.Text(), primary_key=True),
        sa.Column("scope_id", _INT, sa.ForeignKey("scopes.id"), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("moment", sa.Text(), nullable=False),
        sa.Column("memory_id", _INT, sa.ForeignKey("memories.id")),
        sa.Column("signature_digest", sa.Text()),
        sa.Column("at", _TIME, nullable=False),
    )
    op.create_index("ix_uses_scope_id_at", "uses", ["scope_id", "at"])
    op.create_index("ix_uses_memory_id", "uses", ["memory_id"])
