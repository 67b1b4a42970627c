"""Updates and their history, consolidations, workspaces and erasure."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)
_JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.add_column("scopes", sa.Column("erasures", _INT, nullable=False, server_default="0"))
    op.add_column("sessions", sa.Column("working_context", _JSON))
    op.add_column("sessions", sa.Column("purged_at", _TIME))
    op.add_column(
        "checkpoints", sa.Column("source", sa.Text(), nullable=False, server_default="distill")
    )
    op.add_column("checkpoints", sa.Column("source_ref", sa.Text()))
    op.add_column("checkpoints", sa.Column("details", _JSON))
    op.create_index(
        "ix_checkpoints_scope_id_source_ref", "checkpoints", ["scope_id", "source_ref"], unique=True
    )
    op.add_column("memories", sa.Column("superseded_by", sa.Text()))
    op.add_column("memory_versions", sa.Column("reason", sa.Text()))
    op.add_column("memory_versions", sa.Column("valid_until", _TIME))
    op.create_index("ix_memory_versions_proposal_uuid", "memory_versions", ["proposal_uuid"])
    op.add_column("proposals", sa.Column("action", sa.Text()))
    op.add_column("proposals", sa.Column("target_key", sa.Text()))
    op.execute(
        "UPDATE proposals SET action = 'correct_memory', target_key = key "
        "WHERE base_version IS NOT NULL"
    )
    op.create_table(
        "sightings",
        sa.Column("proposal_id", _INT, sa.ForeignKey("proposals.id"), primary_key=True),
        sa.Column("session_id", _INT, sa.ForeignKey("sessions.id"), primary_key=True, index=True),
        sa.Column("source_event_ids", _JSON, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "lineage",
        sa.Column("derived", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), primary_key=True, index=True),
    )
    op.create_table("tombstones", sa.Column("uuid", sa.Text(), primary_key=True))
    op.create_table(
        "workspaces",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("profile", _JSON, nullable=False),
    )
