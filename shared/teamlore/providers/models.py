"""The tables of providers' health and of replies that were paid for."""

from datetime import datetime

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import Base, utc_now


class ProviderState(Base):
    """What all workers know about one provider. Its row lock orders admissions."""

    __tablename__ = "providers"

    name: Mapped[str] = mapped_column(primary_key=True)
    next_request_at: Mapped[datetime | None]
    # From Retry-After, or the circuit breaker's pause.
    blocked_until: Mapped[datetime | None]
    failures_in_a_row: Mapped[int] = mapped_column(default=0)
    last_failure: Mapped[str | None]
    # Whether that failure was charged, so that a probe must be a tiny request.
    failures_cost: Mapped[bool] = mapped_column(default=False)


class JournalledReply(Base):
    """A reply that was paid for. It is stored even if its job then fails, so a retry finds it."""

    __tablename__ = "replies"

    request_hash: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    session_id: Mapped[int | None] = mapped_column(ForeignKey("sessions.id"), index=True)
    text: Mapped[str]
    cut_off: Mapped[bool]
    refused: Mapped[bool] = mapped_column(server_default=false())
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
