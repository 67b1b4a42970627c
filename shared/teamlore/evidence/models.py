"""The tables of sessions and their events."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.db.base import NEVER_REUSE_IDS, Base, ForgivingJson, ForgivingTime, SerialId
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import Lane


class EventRole(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


# The session that holds MemForge's hot tier.
HOT_SESSION = "memforge:hot"
# What `ingest --git` reads. These are left out wherever sessions are listed or counted.
GIT_FEEDS = (COMMITS_SESSION, INSTRUCTIONS_SESSION)
# The feeds: sessions that are not conversations. See `teamlore.evidence.feeds`.
FEED_SESSIONS = (HOT_SESSION, LOG_SESSION, *GIT_FEEDS)
# The kind of event that records a chain's repair. No caller can write it, and it is never erased.
REPAIR = "repair"
# Matches the sessions that have events which no checkpoint covers yet.
HAS_UNDISTILLED = text("last_seq > distilled_seq")
# Matches the sessions that have distilled events which were not yet read for lessons.
HAS_UNLEARNED = text("distilled_seq > learned_seq")
_HAS_SALT = text("salt != ''")

# An event's row by column name. Appends and chain checks use this, as ORM objects are too slow.
EventColumns = Mapping[str, Any]


class Session(Base):
    """One conversation, or a feed. Its row lock orders appends and distill submissions."""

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
        Index(
            "ix_sessions_unlearned",
            "id",
            sqlite_where=HAS_UNLEARNED,
            postgresql_where=HAS_UNLEARNED,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # The caller's id, which operations take as `sessionId`.
    external_id: Mapped[str]
    conversation_id: Mapped[str | None]

    last_seq: Mapped[int] = mapped_column(default=0)
    # How many of those events a correction has erased.
    replaced_events: Mapped[int] = mapped_column(server_default="0")
    chars: Mapped[int] = mapped_column(default=0)
    # The hash, the author and the branch of the last event.
    chain_head: Mapped[str] = mapped_column(default="")
    author: Mapped[str]
    branch: Mapped[str | None]
    # True if a script gave the only prompt, and no file was changed. None until the first prompt.
    is_one_shot: Mapped[bool | None]
    # The newest time that any event gives, but never in the future, and when the last append came.
    last_event_at: Mapped[datetime | None]
    appended_at: Mapped[datetime | None]

    # The last event that a checkpoint covers, the characters up to it, and when it was distilled.
    distilled_seq: Mapped[int] = mapped_column(default=0)
    distilled_chars: Mapped[int] = mapped_column(default=0)
    distilled_at: Mapped[datetime | None]
    # Evidence up to here is distilled without waiting for a threshold.
    flush_seq: Mapped[int] = mapped_column(default=0)
    # The last event that was read for lessons.
    learned_seq: Mapped[int] = mapped_column(server_default="0")
    # The distill job that was submitted last.
    distill_job_id: Mapped[str | None]
    lane: Mapped[str]
    batch_id: Mapped[str | None] = mapped_column(index=True)

    # What its agent noted about the task at hand.
    working_context: Mapped[JsonObject | None]
    # Once this is set, the session takes no more turns.
    purged_at: Mapped[datetime | None]
    # When a private session's turns were moved to its repo, where the later ones go too.
    shared_at: Mapped[datetime | None]

    @property
    def is_feed(self) -> bool:
        return self.external_id in FEED_SESSIONS

    @property
    def has_turns(self) -> bool:
        """Whether anything was appended, and the session has not been purged since."""
        return self.last_seq > 0 and self.purged_at is None

    @property
    def event_count(self) -> int:
        return self.last_seq - self.replaced_events

    @property
    def undistilled_events(self) -> int:
        return self.last_seq - self.distilled_seq

    @property
    def undistilled_chars(self) -> int:
        return self.chars - self.distilled_chars

    @property
    def job_options(self) -> JobOptions:
        """The lane, batch and priority for this session's jobs."""
        priority = 0
        if self.lane == Lane.BULK and self.last_event_at:
            # A backfill does the newest sessions first. The unit is minutes, to fit in 32 bits.
            priority = int(self.last_event_at.timestamp() // 60)
        return JobOptions(lane=self.lane, batch_id=self.batch_id, priority=priority)


class BranchTip(Base):
    """A session's last turn on a branch, which stays findable when the session moves on."""

    __tablename__ = "branch_tips"
    __table_args__ = (Index(None, "scope_id", "branch", "at"),)

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    branch: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    seq: Mapped[int]
    at: Mapped[datetime]


class FileEdit(Base):
    """A turn in which a conversation created, edited or deleted a file of its repo."""

    __tablename__ = "file_edits"
    __table_args__ = (
        Index(None, "scope_id", "path"),
        Index(None, "scope_id", "name"),
        Index(None, "scope_id", "at"),
    )

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # From the repo's root, with forward slashes. `name` is its last part.
    path: Mapped[str]
    name: Mapped[str]
    branch: Mapped[str | None]
    author: Mapped[str]
    at: Mapped[datetime]


class Event(Base):
    """One turn of a conversation, or one entry of a feed. Only erasure ever changes it."""

    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("session_id", "seq"),
        Index(None, "external_id", "session_id"),
        # A correction erases a turn, and appends it again under the same id.
        Index(
            "ix_events_kept_ids",
            "session_id",
            "external_id",
            unique=True,
            sqlite_where=_HAS_SALT,
            postgresql_where=_HAS_SALT,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"))
    seq: Mapped[int]
    # The caller's id, or the UUID if it gave none.
    external_id: Mapped[str]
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
    # A hash of what the event is about. A later success with the same subject closes the risk.
    subject: Mapped[str]
    is_failure: Mapped[bool]


class ForgottenSession(Base):
    """A conversation that was forgotten. No scope takes it from the person who began it."""

    __tablename__ = "forgotten_sessions"

    author: Mapped[str] = mapped_column(primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)


class ForgottenTurn(Base):
    """A turn of a forgotten conversation, which a fork would copy under this id."""

    __tablename__ = "forgotten_turns"

    author: Mapped[str] = mapped_column(primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)
    said_at: Mapped[datetime]


class ErasedText(Base):
    """What recognises one spelling of a string that was erased. See `erased_spellings.py`."""

    __tablename__ = "erased_texts"

    digest: Mapped[str] = mapped_column(primary_key=True)
    salt: Mapped[str]
    length: Mapped[int]
    checksum: Mapped[int]


# Matches the events whose text has not been erased.
IS_KEPT = Event.salt != ""
# Matches the turns that a hook reported first. Two sessions can share such an id by chance.
IS_EARLY = Event.external_id.startswith("early:")
IS_GIT_FEED = Session.external_id.in_(GIT_FEEDS)
# `Session.event_count` in SQL.
EVENT_COUNT = Session.last_seq - Session.replaced_events
