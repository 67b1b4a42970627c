from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, JsonObject, SerialId, utc_now


class ProposalStatus(StrEnum):
    PENDING = "pending"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    STALE = "stale"
    SNOOZED = "snoozed"


class Proposal(Base):
    """A candidate from a checkpoint, or a change to reviewed memory that needs a reviewer."""

    __tablename__ = "proposals"
    __table_args__ = (
        Index(None, "scope_id", "status"),
        Index(None, "scope_id", "fingerprint"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    status: Mapped[str] = mapped_column(default=ProposalStatus.PENDING)
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)

    key: Mapped[str]
    title: Mapped[str | None]
    content: Mapped[str]
    category: Mapped[str]
    tags: Mapped[list[str]]
    importance: Mapped[int]
    fingerprint: Mapped[str]
    cites: Mapped[JsonObject | None]
    # Set for a change: the version of the memory `key` that it was written against.
    base_version: Mapped[int | None]

    session_id: Mapped[int | None] = mapped_column(ForeignKey("sessions.id"), index=True)
    checkpoint_id: Mapped[int | None] = mapped_column(ForeignKey("checkpoints.id"), index=True)
    position: Mapped[int] = mapped_column(default=0)
    source_event_ids: Mapped[list[str]]
    candidate_type: Mapped[str]
    reason: Mapped[str]
    confidence: Mapped[float]
    stability: Mapped[float]
    sensitivity: Mapped[str]
    recommendation: Mapped[str]

    audit: Mapped[JsonObject | None]
    reviewer: Mapped[str | None]
    review_reason: Mapped[str | None]
    reviewed_at: Mapped[datetime | None]
    memory_id: Mapped[int | None] = mapped_column(ForeignKey("memories.id"))
