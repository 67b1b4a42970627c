"""The tables of proposals, and of the later sessions that repeat them."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId, utc_now
from teamlore.memories.details import NO_DETAILS, DetailsColumn, MemoryDetails


class ProposalStatus(StrEnum):
    PENDING = "pending"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    # Set aside without a judgement, so that it may be proposed again.
    SKIPPED = "skipped"


class Action(StrEnum):
    """What a proposal does to the memory that it targets."""

    CORRECT = "correct_memory"
    DEACTIVATE = "deactivate_memory"
    MERGE = "merge_duplicate_memories"
    ADD_NOTE = "add_corrective_note"


class Recommendation(StrEnum):
    """What the rules advise doing with a proposal."""

    PROMOTE = "promote"
    REVIEW = "review"


# The `candidate_type` of a proposal that only changes a memory, and is no new fact.
UPDATE = "update"
# The `candidate_type` of a proposal that `teamlore.lessons` made.
LESSON = "lesson"
# The `candidate_type` of the record of a memory that someone promoted in their own words.
MANUAL = "manual"
# The author of what teamlore decides by itself.
AUTOMATIC_AUTHOR = "teamlore"
# How the reason ends when a worker retires a memory as untrue. Stored versions have it.
SAYS_OTHERWISE = "says otherwise."
# The reason why sleep merges a memory into another.
SAYS_THE_SAME = "Another memory says the same."
# What stands between a memory's text and a corrective note.
NOTE_LABEL = "\n\nCorrection: "


class Proposal(Base):
    """A new fact, a change to a memory, or both: a fact that would replace an older one."""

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
    details: Mapped[MemoryDetails] = mapped_column(DetailsColumn, nullable=True, default=NO_DETAILS)
    # Set for a change: what it does, to which memory, and the version it was written against.
    action: Mapped[str | None]
    target_key: Mapped[str | None]
    base_version: Mapped[int | None]

    session_id: Mapped[int | None] = mapped_column(ForeignKey("sessions.id"), index=True)
    checkpoint_id: Mapped[int | None] = mapped_column(ForeignKey("checkpoints.id"), index=True)
    # Its place among the candidates of its checkpoint.
    position: Mapped[int] = mapped_column(default=0)
    source_event_ids: Mapped[list[str]]
    candidate_type: Mapped[str]
    reason: Mapped[str]
    # From 0 to 1: how likely it is to be true, and how likely to stay true.
    confidence: Mapped[float]
    stability: Mapped[float]
    sensitivity: Mapped[str]
    recommendation: Mapped[str]

    # An `audit.Verdict`, as JSON.
    audit: Mapped[JsonObject | None]
    reviewer: Mapped[str | None]
    review_reason: Mapped[str | None]
    reviewed_at: Mapped[datetime | None]
    # The memory that it wrote or changed, once it is promoted.
    memory_id: Mapped[int | None] = mapped_column(ForeignKey("memories.id"))


class Sighting(Base):
    """A later session that stated a candidate's fact again."""

    __tablename__ = "sightings"

    proposal_id: Mapped[int] = mapped_column(ForeignKey("proposals.id"), primary_key=True)
    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True, index=True)
    source_event_ids: Mapped[list[str]]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
