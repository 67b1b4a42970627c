"""The names that a move without forwarding has joined, so that an import knows both."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "scope_moves",
        sa.Column("old_alias", sa.Text(), primary_key=True),
        sa.Column("new_alias", sa.Text(), primary_key=True),
    )
