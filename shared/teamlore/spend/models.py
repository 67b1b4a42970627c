"""The tables of caps, of what is used against them, and of provider calls."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId, utc_now


class Limit(Base):
    """A cap that someone set, in nano-dollars or tokens. `budgets.py` defines the names."""

    __tablename__ = "limits"

    name: Mapped[str] = mapped_column(primary_key=True)
    amount: Mapped[int]


class Counter(Base):
    """What one budget has used. Summing calls instead would let concurrent writers overspend."""

    __tablename__ = "counters"

    name: Mapped[str] = mapped_column(primary_key=True)
    spent: Mapped[int]
    reserved: Mapped[int]


class Batch(Base):
    """A backfill with a cap of its own."""

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(primary_key=True)
    # The same key continues the batch, so a repeated command does not double the cap.
    key: Mapped[str | None] = mapped_column(index=True)
    cap: Mapped[int]
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    cancelled_at: Mapped[datetime | None]


class Outcome(StrEnum):
    """How a provider call ended, which decides what it is charged."""

    IN_FLIGHT = "in_flight"
    # Charged as the provider reported.
    SETTLED = "settled"
    # Provably not run, so not charged.
    RELEASED = "released"
    # Charged at its worst case.
    UNKNOWN = "unknown"


# Literal text, so that the planner can use the partial indexes below.
IN_FLIGHT = text("outcome = 'in_flight'")
OVERRAN = text("overrun IS NOT NULL")


class ProviderCall(Base):
    """One attempt to call a provider, recorded before it is sent. Its cost is in nano-dollars."""

    __tablename__ = "provider_calls"
    __table_args__ = (
        Index(
            "ix_provider_calls_in_flight",
            "provider",
            sqlite_where=IN_FLIGHT,
            postgresql_where=IN_FLIGHT,
        ),
        Index(
            "ix_provider_calls_overran",
            "model",
            "overrun",
            sqlite_where=OVERRAN,
            postgresql_where=OVERRAN,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    day: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    provider: Mapped[str]
    model: Mapped[str]
    kind: Mapped[str]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # No foreign keys: the record of spending outlives sessions and jobs.
    session_id: Mapped[int | None] = mapped_column(index=True)
    job_id: Mapped[str | None]
    fence: Mapped[int | None]
    batch_id: Mapped[str | None]
    author: Mapped[str | None]

    # The names of the money counters that the call is booked on.
    counters: Mapped[list[str]]
    outcome: Mapped[str]
    error_code: Mapped[str | None]
    # The worst case, until the provider says otherwise.
    input_tokens: Mapped[int]
    output_tokens: Mapped[int]
    cost: Mapped[int]
    # How much more it cost than its token limits should have allowed. None for nearly every call.
    overrun: Mapped[int | None]
