from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import Base


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING, JobStatus.PARKED)


class Lane(StrEnum):
    LIVE = "live"
    BULK = "bulk"


# These match partial indexes, which a planner uses only when it sees the same literal text.
JOINABLE = text("joinable")
READY = text("jobs.status = 'queued' AND jobs.republish_at IS NULL")
IS_RUNNING = text("jobs.status = 'running'")
IS_PARKED = text("jobs.status = 'parked'")
PUBLISHED = text("jobs.republish_at IS NOT NULL")


def _partial(name: str, *columns: str, where: object, unique: bool = False) -> Index:
    condition = text(str(where).replace("jobs.", ""))
    expressions = [text(column) if " " in column else column for column in columns]
    return Index(
        name, *expressions, unique=unique, sqlite_where=condition, postgresql_where=condition
    )


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("scope_id", "kind", "idempotency_key"),
        _partial("uq_jobs_joinable", "work_key", where=JOINABLE, unique=True),
        _partial("uq_jobs_running", "work_key", where=IS_RUNNING, unique=True),
        _partial("ix_jobs_ready", "kind", "lane", "priority DESC", "id", where=READY),
        _partial("ix_jobs_published", "republish_at", where=PUBLISHED),
        _partial("ix_jobs_parked_until", "run_at", where=IS_PARKED),
        _partial("ix_jobs_parked_for", "waiting_for", where=IS_PARKED),
        Index(None, "status", "finished_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    lane: Mapped[str]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    session_id: Mapped[int | None] = mapped_column(ForeignKey("sessions.id"), index=True)
    checkpoint_id: Mapped[str | None]
    batch_id: Mapped[str | None] = mapped_column(index=True)
    payload: Mapped[JsonObject]
    priority: Mapped[int]
    submitted_by: Mapped[str | None]

    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str | None]
    # Jobs with one work key never run together, and new requests join the one not yet started.
    work_key: Mapped[str | None]
    joinable: Mapped[bool]

    status: Mapped[str]
    # Raised by every claim. Only the holder of the newest fence can commit.
    fence: Mapped[int] = mapped_column(default=0)
    # Counted apart from `fence`, so that waiting uses no retries.
    failures: Mapped[int] = mapped_column(default=0)
    max_attempts: Mapped[int]
    run_at: Mapped[datetime]
    # While parked: what, apart from the time, would let it go on.
    waiting_for: Mapped[str | None]
    # Set only while a message is thought to be in the broker.
    republish_at: Mapped[datetime | None]
    publishes: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    lease_expires_at: Mapped[datetime | None]

    result: Mapped[JsonObject | None]
    error: Mapped[JsonObject | None]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class WorkerPresence(Base):
    """A worker's slots and queues, for as long as it keeps saying so."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    queues: Mapped[list[str]]
    expires_at: Mapped[datetime]


class Tick(Base):
    """The newest time bucket in which some worker took on a periodic duty."""

    __tablename__ = "ticks"

    duty: Mapped[str] = mapped_column(primary_key=True)
    bucket: Mapped[int]


LEASE_LOSSES = "lease_losses"


class Total(Base):
    """A count that must never fall, though the jobs behind it are pruned."""

    __tablename__ = "totals"

    name: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
