"""When a private conversation was shared."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("shared_at", sa.DateTime(timezone=True)))
