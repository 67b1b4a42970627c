from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, JsonObject, SerialId


class Trust(StrEnum):
    REVIEWED = "reviewed"
    ASSERTED = "asserted"
    DERIVED = "derived"


ACTIVE, INACTIVE = "active", "inactive"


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
    # Of an inactive memory: the UUID of the one that took its place.
    superseded_by: Mapped[str | None]
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]


class MemoryVersion(Versioned, Base):
    """Every version, the current one included."""

    __tablename__ = "memory_versions"

    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    # The proposal that this version came from, which in turn names its evidence.
    proposal_uuid: Mapped[str | None] = mapped_column(index=True)
    reason: Mapped[str | None]
    # When what it says stopped holding.
    valid_until: Mapped[datetime | None]
    created_at: Mapped[datetime]


class Lineage(Base):
    """What a derived checkpoint, proposal or memory was made from. A purge follows it."""

    __tablename__ = "lineage"

    # UUIDs, so that they mean the same in every store.
    derived: Mapped[str] = mapped_column(primary_key=True)
    source: Mapped[str] = mapped_column(primary_key=True, index=True)


class Tombstone(Base):
    """The UUID of a purged memory, so that no import brings it back."""

    __tablename__ = "tombstones"

    uuid: Mapped[str] = mapped_column(primary_key=True)
