"""Sessions that can be corrected, one-shot runs, and no session that lies in the future."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TURN_IS_KEPT = sa.text("salt != ''")


def upgrade() -> None:
    op.add_column(
        "sessions", sa.Column("replaced_events", _INT, nullable=False, server_default="0")
    )
    op.add_column("sessions", sa.Column("is_one_shot", sa.Boolean()))

    op.drop_index("ix_events_external_id", "events")
    with op.batch_alter_table("events", table_kwargs={"sqlite_autoincrement": True}) as events:
        events.drop_constraint("uq_events_session_id_external_id", type_="unique")
    op.create_index("ix_events_external_id_session_id", "events", ["external_id", "session_id"])
    op.create_index(
        "ix_events_kept_ids",
        "events",
        ["session_id", "external_id"],
        unique=True,
        sqlite_where=_TURN_IS_KEPT,
        postgresql_where=_TURN_IS_KEPT,
    )

    op.execute(
        "UPDATE branch_tips SET at = (SELECT appended_at FROM sessions WHERE id = session_id)"
        " WHERE at > (SELECT appended_at FROM sessions WHERE id = session_id)"
    )
    op.execute("UPDATE sessions SET last_event_at = appended_at WHERE last_event_at > appended_at")
    op.execute(
        "UPDATE checkpoints SET covers_to = created_at"
        " WHERE session_id IS NOT NULL AND covers_to > created_at"
    )
