"""The tables of the ledger, and of the workers that serve it."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, TextClause, UniqueConstraint, text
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


BUSY = (JobStatus.QUEUED, JobStatus.RUNNING)
UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING, JobStatus.PARKED)


class Lane(StrEnum):
    """`LIVE` is for jobs that someone may be waiting for, and `BULK` for backfills and upkeep."""

    LIVE = "live"
    BULK = "bulk"


# These match partial indexes, which a planner uses only when it sees the same literal text.
JOINABLE = text("joinable")
_READY = "jobs.status = 'queued' AND jobs.republish_at IS NULL"
READY_LIVE = text(f"{_READY} AND jobs.lane = 'live'")
READY_BULK = text(f"{_READY} AND jobs.lane = 'bulk'")
IS_RUNNING = text("jobs.status = 'running'")
IS_PARKED = text("jobs.status = 'parked'")
PUBLISHED = text("jobs.republish_at IS NOT NULL")

_IN_ORDER = (text("priority DESC"), "id")


def _partial_index(
    name: str, *columns: str | TextClause, where: TextClause, unique: bool = False
) -> Index:
    # An index's condition must not name its table.
    condition = text(where.text.replace("jobs.", ""))
    return Index(name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


class Job(Base):
    """One piece of background work. This row is the source of truth, and not the broker."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("scope_id", "kind", "idempotency_key"),
        _partial_index("uq_jobs_joinable", "work_key", where=JOINABLE, unique=True),
        _partial_index("uq_jobs_running", "work_key", where=IS_RUNNING, unique=True),
        _partial_index("ix_jobs_ready_live", "kind", *_IN_ORDER, where=READY_LIVE),
        _partial_index("ix_jobs_ready_bulk", "kind", "scope_id", *_IN_ORDER, where=READY_BULK),
        _partial_index("ix_jobs_published", "republish_at", where=PUBLISHED),
        _partial_index("ix_jobs_parked_until", "run_at", where=IS_PARKED),
        _partial_index("ix_jobs_parked_for", "waiting_for", where=IS_PARKED),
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

    # A caller's key, and a digest of the request that first used it.
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str | None]
    # Jobs with one work key never run together, and new requests join the one not yet started.
    work_key: Mapped[str | None]
    joinable: Mapped[bool]

    status: Mapped[str]
    # Incremented by every claim. Only the worker that holds the newest number can commit.
    fence: Mapped[int] = mapped_column(default=0)
    # Counted apart from `fence`, so that waiting uses no retries.
    failures: Mapped[int] = mapped_column(default=0)
    max_attempts: Mapped[int]
    run_at: Mapped[datetime]
    # What a parked job waits for, besides `run_at`: a change of caps, or a provider's recovery.
    waiting_for: Mapped[str | None]
    # When to publish the job again if no worker has claimed it. None while it is not published.
    republish_at: Mapped[datetime | None]
    # How often it has been published since it was last claimed.
    publishes: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    lease_expires_at: Mapped[datetime | None]

    result: Mapped[JsonObject | None]
    error: Mapped[JsonObject | None]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class WorkerPresence(Base):
    """A worker's slots and queues. The row expires unless the worker's heartbeat renews it."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    queues: Mapped[list[str]]
    expires_at: Mapped[datetime]


class Tick(Base):
    """The last period in which a worker ran a periodic duty."""

    __tablename__ = "ticks"

    duty: Mapped[str] = mapped_column(primary_key=True)
    # The period's number: the Unix time divided by the duty's period.
    bucket: Mapped[int]


# The name of the `Total` that counts expired leases.
LEASE_LOSSES = "lease_losses"


class Total(Base):
    """A running total for metrics. It is stored, because counting jobs would miss pruned ones."""

    __tablename__ = "totals"

    name: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
