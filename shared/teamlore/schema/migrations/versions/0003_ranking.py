"""What ranking knows about each chunk. Chunks from before rank by their words alone."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("index_totals", sa.Column("removals", _INT, nullable=False, server_default="0"))
    op.add_column("chunks", sa.Column("session_id", _INT))
    op.add_column("chunks", sa.Column("speaker", sa.Text(), nullable=False, server_default=""))
    for name in ("unix_time", "standing", "importance", "traits", "term_count"):
        op.add_column("chunks", sa.Column(name, _INT, nullable=False, server_default="0"))
