"""The tables of memories, their versions, their lineage and their tombstones."""

from datetime import datetime
from enum import IntEnum, StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId
from teamlore.memories.details import NO_DETAILS, DetailsColumn, MemoryDetails


class Trust(StrEnum):
    """How far a version of a memory can be trusted, by who wrote or approved it."""

    # Approved with a token that may review.
    REVIEWED = "reviewed"
    # Written directly, by a person or an agent.
    ASSERTED = "asserted"
    # Made by a worker.
    DERIVED = "derived"


class MemoryRole(StrEnum):
    """What a memory is for. It is set when the memory is created, and never changes."""

    FACT = "fact"
    REFLECTION = "reflection"
    PROCEDURE = "procedure"
    # A piece of conversation that a caller stored. It states no fact of its own.
    EXCHANGE = "exchange"
    # A copy of a section of a repo's Markdown notes.
    MIRROR = "mirror"
    # A branch's active task, or a capsule: details that are too long for the task itself.
    TASK = "task"


class SleepProgress(IntEnum):
    """The last step of the sleep cycle that ran on a memory since it changed. Stored as numbers."""

    NOT = 0
    # Compared with other memories, for repeats and contradictions.
    COMPARED = 1
    # Added to the graph of entities.
    GRAPHED = 2


# A memory's statuses.
ACTIVE = "active"
# A person or an agent deactivated it.
INACTIVE = "inactive"
# The sleep cycle evicted it, or its scope was cleared.
COLD = "cold"


class Versioned:
    """The columns that `Memory` and `MemoryVersion` share."""

    title: Mapped[str | None]
    content: Mapped[str]
    category: Mapped[str]
    tags: Mapped[list[str]]
    importance: Mapped[int]
    status: Mapped[str]
    trust: Mapped[str]
    author: Mapped[str]
    cites: Mapped[JsonObject | None]
    details: Mapped[MemoryDetails] = mapped_column(DetailsColumn, nullable=True, default=NO_DETAILS)


class Memory(Versioned, Base):
    """A memory as it stands now."""

    __tablename__ = "memories"
    __table_args__ = (
        UniqueConstraint("scope_id", "key"),
        Index(None, "scope_id", "fingerprint"),
        Index(None, "scope_id", "id"),
        Index(None, "scope_id", "category"),
        Index(None, "scope_id", "examined", "id"),
        Index(None, "scope_id", "expires_at"),
        Index(None, "scope_id", "role"),
        Index(
            "ix_memories_weightiest",
            "scope_id",
            "status",
            "trust",
            "importance",
            "confidence",
            "updated_at",
            "id",
            "role",
            "expires_at",
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    key: Mapped[str]
    version: Mapped[int]
    fingerprint: Mapped[str]
    # The UUID of the memory that took its place, once it is no longer active.
    superseded_by: Mapped[str | None]
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]
    role: Mapped[str] = mapped_column(server_default=MemoryRole.FACT.value)
    # A copy of `details.expires_at`, for queries.
    expires_at: Mapped[datetime | None]

    # Statistics from use and feedback. They are not versioned.
    weight: Mapped[float] = mapped_column(server_default="0.5")
    confidence: Mapped[float] = mapped_column(server_default="0.5")
    positives: Mapped[int] = mapped_column(server_default="0")
    negatives: Mapped[int] = mapped_column(server_default="0")
    first_positive_at: Mapped[datetime | None]
    graduated_at: Mapped[datetime | None]
    # When a model last re-examined it because its confidence was low.
    revised_at: Mapped[datetime | None]
    # A `SleepProgress`.
    examined: Mapped[int] = mapped_column(server_default="0")

    @property
    def trust_label(self) -> str:
        """Its trust as a citation words it."""
        return "derived, unreviewed" if self.trust == Trust.DERIVED else self.trust


class MemoryVersion(Versioned, Base):
    """One version of a memory. The current version has a row here too."""

    __tablename__ = "memory_versions"

    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    # The proposal that this version came from, which in turn names its evidence.
    proposal_uuid: Mapped[str | None] = mapped_column(index=True)
    reason: Mapped[str | None]
    # When this version's content stopped being true.
    valid_until: Mapped[datetime | None]
    # A digest of this version and the link before it.
    link: Mapped[str | None]
    created_at: Mapped[datetime]


class Lineage(Base):
    """One source of a checkpoint, proposal or memory. A purge follows these to derived rows."""

    __tablename__ = "lineage"

    # UUIDs, which unlike row ids survive an export and an import.
    derived: Mapped[str] = mapped_column(primary_key=True)
    source: Mapped[str] = mapped_column(primary_key=True, index=True)


class Tombstone(Base):
    """The UUID of a purged record, so that no import brings it back. See `import_names.py` too."""

    __tablename__ = "tombstones"

    uuid: Mapped[str] = mapped_column(primary_key=True)
