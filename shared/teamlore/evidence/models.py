from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, ForgivingJson, ForgivingTime, SerialId
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import Lane


class EventRole(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


# It stands for MemForge's hot tier, whose rows are consolidated and never distilled.
HOT_SESSION = "memforge:hot"
# They are no conversations, so they have no handoff and never end.
STANDING_SESSIONS = (HOT_SESSION, LOG_SESSION)
# The kind of an event that no caller can write, and that is never erased.
REPAIR = "repair"
HAS_UNDISTILLED = text("last_seq > distilled_seq")


class Session(Base):
    """One conversation. Its row lock orders appends and distill submissions."""

    __tablename__ = "sessions"
    __table_args__ = (
        UniqueConstraint("scope_id", "external_id"),
        Index(None, "scope_id", "last_event_at"),
        Index(
            "ix_sessions_undistilled",
            "appended_at",
            sqlite_where=HAS_UNDISTILLED,
            postgresql_where=HAS_UNDISTILLED,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    external_id: Mapped[str]
    conversation_id: Mapped[str | None]

    last_seq: Mapped[int] = mapped_column(default=0)
    chars: Mapped[int] = mapped_column(default=0)
    chain_head: Mapped[str] = mapped_column(default="")
    # Of the last event.
    author: Mapped[str]
    branch: Mapped[str | None]
    # The newest time that any event gives, and the time that the last append arrived.
    last_event_at: Mapped[datetime | None]
    appended_at: Mapped[datetime | None]

    distilled_seq: Mapped[int] = mapped_column(default=0)
    distilled_chars: Mapped[int] = mapped_column(default=0)
    distilled_at: Mapped[datetime | None]
    # Evidence up to here is distilled without waiting for a threshold.
    flush_seq: Mapped[int] = mapped_column(default=0)
    distill_job_id: Mapped[str | None]
    lane: Mapped[str]
    batch_id: Mapped[str | None] = mapped_column(index=True)
    # What its agent noted about the task at hand.
    working_context: Mapped[JsonObject | None]
    # A tombstone: the session takes no more turns.
    purged_at: Mapped[datetime | None]

    @property
    def job_options(self) -> JobOptions:
        """How the jobs of this session run. A backfill does the newest sessions first."""
        newest = self.last_event_at if self.lane == Lane.BULK else None
        minute = int(newest.timestamp() // 60) if newest else 0
        return JobOptions(lane=self.lane, batch_id=self.batch_id, priority=minute)


class BranchTip(Base):
    """A session's last turn on a branch, which stays findable when the session moves on."""

    __tablename__ = "branch_tips"
    __table_args__ = (Index(None, "scope_id", "branch", "at"),)

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    branch: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    seq: Mapped[int]
    at: Mapped[datetime]


class Event(Base):
    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("session_id", "seq"),
        UniqueConstraint("session_id", "external_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"))
    seq: Mapped[int]
    # The caller's id, or the UUID if it gave none.
    external_id: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    role: Mapped[str]
    content: Mapped[str]
    details: Mapped[JsonObject | None] = mapped_column(ForgivingJson)
    author: Mapped[str]
    branch: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(ForgivingTime)

    chain_version: Mapped[int]
    # Empty once the text is erased.
    salt: Mapped[str]
    digest: Mapped[str]
    hash: Mapped[str]


class HotRow(Base):
    """A turn of the hot session that is not consolidated yet."""

    __tablename__ = "hot_rows"

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    content_hash: Mapped[str] = mapped_column(index=True)
    seen_at: Mapped[datetime]


class OpenRisk(Base):
    """A typed event that reports trouble, until a later one resolves it."""

    __tablename__ = "open_risks"
    __table_args__ = (Index(None, "session_id", "subject"),)

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)
    # A digest of what a success must share with it.
    subject: Mapped[str]
    is_failure: Mapped[bool]


IS_KEPT = Event.salt != ""
