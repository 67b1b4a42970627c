from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, JsonObject, SerialId


class Trust(StrEnum):
    REVIEWED = "reviewed"
    ASSERTED = "asserted"
    DERIVED = "derived"


ACTIVE = "active"


class Versioned:
    """The columns that each version has its own value of."""

    title: Mapped[str | None]
    content: Mapped[str]
    category: Mapped[str]
    tags: Mapped[list[str]]
    importance: Mapped[int]
    status: Mapped[str]
    trust: Mapped[str]
    author: Mapped[str]
    cites: Mapped[JsonObject | None]


class Memory(Versioned, Base):
    """A memory as it stands now."""

    __tablename__ = "memories"
    __table_args__ = (
        UniqueConstraint("scope_id", "key"),
        Index(None, "scope_id", "fingerprint"),
        Index("ix_memories_weightiest", "scope_id", "status", "trust", "importance", "updated_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    key: Mapped[str]
    version: Mapped[int]
    fingerprint: Mapped[str]
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]


class MemoryVersion(Versioned, Base):
    """Every version, the current one included."""

    __tablename__ = "memory_versions"

    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    # The proposal that this version came from, which in turn names its evidence.
    proposal_uuid: Mapped[str | None]
    created_at: Mapped[datetime]
