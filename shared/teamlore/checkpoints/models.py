"""The table of checkpoints."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId, utc_now

# Values of `Checkpoint.source`. A consolidation's source is named after its period.
DISTILL = "distill"
SNAPSHOT = "snapshot"
CONTEXT_COMMIT = "context_commit"


class Checkpoint(Base):
    """A summary that never changes: mostly of a window of one session's events.

    Consolidations, snapshots and context commits are stored as checkpoints too.
    """

    __tablename__ = "checkpoints"
    __table_args__ = (
        # The last guard against distilling a turn twice.
        UniqueConstraint("session_id", "from_seq"),
        Index(None, "scope_id", "covers_to"),
        Index(None, "scope_id", "source_ref", unique=True),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    uuid: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # Only a distilled window has a session. Any other checkpoint is known by its `source_ref`.
    session_id: Mapped[int | None] = mapped_column(ForeignKey("sessions.id"))
    source: Mapped[str] = mapped_column(server_default=DISTILL)
    source_ref: Mapped[str | None]
    details: Mapped[JsonObject | None]

    # The first and last event covered. Both are 0 if there is no session.
    from_seq: Mapped[int]
    through_seq: Mapped[int]
    covers_from: Mapped[datetime]
    # Never earlier than in the session's previous checkpoint, whatever order timestamps come in.
    covers_to: Mapped[datetime]
    branch: Mapped[str | None]
    author: Mapped[str]
    # What wrote it, such as "rules" or the name of a model.
    provider: Mapped[str]
    job_id: Mapped[str]

    # The summaries describe the range. The handoff describes the session up to the range's end.
    summary_short: Mapped[str]
    summary_text: Mapped[str]
    handoff: Mapped[JsonObject]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
