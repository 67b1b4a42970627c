from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class Entity(Base):
    __tablename__ = "entities"
    __table_args__ = (
        UniqueConstraint("scope_id", "key"),
        Index(None, "scope_id", "canonical"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # The name without case.
    key: Mapped[str]
    name: Mapped[str]
    type: Mapped[str]
    # Its own key, or that of the entity it was merged into. Nothing else changes in a merge.
    canonical: Mapped[str]
    # A merge of it was undone.
    stays_apart: Mapped[bool]
    first_seen: Mapped[datetime]
    last_seen: Mapped[datetime]


class Mention(Base):
    __tablename__ = "mentions"
    __table_args__ = (Index(None, "scope_id", "key"),)

    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))


class Relation(Base):
    """As one memory states it. An edge is all the valid rows with the same ends and type."""

    __tablename__ = "relations"
    __table_args__ = (
        UniqueConstraint("memory_id", "source", "target", "type"),
        Index(None, "scope_id", "source"),
        Index(None, "scope_id", "target"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"))
    source: Mapped[str]
    target: Mapped[str]
    type: Mapped[str]
    by_model: Mapped[bool]
    weight: Mapped[float]
    valid_from: Mapped[datetime]
    # When it was last stated, or last lost weight.
    touched_at: Mapped[datetime]
    valid_until: Mapped[datetime | None]
