"""The tables of the paragraphs that the filter kept, and of what agents were told."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.lessons import Moment
from teamlore.db.base import Base, utc_now

IS_UNJUDGED = text("judged_at IS NULL")


class KeptParagraph(Base):
    """A paragraph that may state a lesson. It is erased together with its turn."""

    __tablename__ = "paragraphs"
    __table_args__ = (
        Index(
            "ix_paragraphs_unjudged",
            "scope_id",
            "session_id",
            sqlite_where=IS_UNJUDGED,
            postgresql_where=IS_UNJUDGED,
        ),
    )

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    # Its place among the paragraphs of its turn.
    position: Mapped[int] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # A `paragraphs.Voice`.
    voice: Mapped[str]
    text: Mapped[str]
    context: Mapped[str]
    # From 0 to 1: how likely the ranker thinks it is to state a lesson.
    score: Mapped[float]
    judged_at: Mapped[datetime | None]


class Use(Base):
    """One time that a hook told an agent of a memory, or of a failure's fix."""

    __tablename__ = "uses"
    __table_args__ = (Index(None, "scope_id", "at"),)

    # Made by the hook, so that sending a use twice stores it once.
    uuid: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # The conversation's external id. Its turns may not have arrived yet.
    conversation: Mapped[str]
    # A `common.lessons.Moment`.
    moment: Mapped[str]
    memory_id: Mapped[int | None] = mapped_column(ForeignKey("memories.id"), index=True)
    # For the fix of a failure: the digest of its signature.
    signature_digest: Mapped[str | None]
    at: Mapped[datetime] = mapped_column(default=utc_now)


# Matches the uses that a task, an edit or a failure called for. A briefing lists memories anyway.
WAS_NEEDED = Use.moment != Moment.START


class Fix(Base):
    """What made a failed command pass, for one of its errors. It is erased with its turns."""

    __tablename__ = "fixes"
    __table_args__ = (Index(None, "scope_id", "signature_digest", "at"),)

    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"), primary_key=True)
    # The turn of the run that passed.
    seq: Mapped[int] = mapped_column(primary_key=True)
    signature_digest: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    failed_seq: Mapped[int]
    explained_seq: Mapped[int | None]

    signature: Mapped[str]
    error: Mapped[str]
    # The command that failed, and the one that worked in its place, if that was the fix.
    command: Mapped[str]
    replacement: Mapped[str | None]
    # The files that were edited, and the commands that were run, before it passed.
    files: Mapped[list[str]]
    remedies: Mapped[list[str]]
    # The assistant's own words on the cause or the fix.
    explanation: Mapped[str | None]
    is_edit: Mapped[bool]
    # The explanation is about this very error, and says what to do.
    is_explained: Mapped[bool]
    author: Mapped[str]
    at: Mapped[datetime]


class FixLesson(Base):
    """The lesson made of an error's fixes. What a person decides about it rules the hint."""

    __tablename__ = "fix_lessons"

    proposal_id: Mapped[int] = mapped_column(ForeignKey("proposals.id"), primary_key=True)
    signature_digest: Mapped[str] = mapped_column(index=True)
