"""The table of retrievals, which feedback and sleep learn from."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class Retrieval(Base):
    """A hit that was handed out, and how it turned out. The query is not kept."""

    __tablename__ = "retrievals"
    __table_args__ = (Index(None, "scope_id", "created_at"), NEVER_REUSE_IDS)

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # A retrieval of a hot row has only `hot_id`, until the row is consolidated into a memory.
    memory_id: Mapped[int | None] = mapped_column(index=True)
    hot_id: Mapped[int | None] = mapped_column(index=True)
    created_at: Mapped[datetime]
    outcome: Mapped[str | None]
    details: Mapped[JsonObject | None]
