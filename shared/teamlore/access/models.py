"""The tables of bearer tokens, console sessions and the audit log."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import Base, utc_now


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    # The holder's name, recorded as the author of their writes. Tokens may share a name.
    name: Mapped[str]
    # The secret has 256 random bits, so a plain digest cannot be reversed.
    digest: Mapped[str] = mapped_column(unique=True)
    capabilities: Mapped[list[str]]
    scopes: Mapped[list[str]]
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    revoked_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]
    # Accurate to about a minute.
    last_used_at: Mapped[datetime | None]

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class SignIn(Base):
    """A browser's session in the console, or the one-time ticket that opens one."""

    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    is_ticket: Mapped[bool]
    # The token is looked up on every request, so revoking it ends the session.
    token_digest: Mapped[str]
    capabilities: Mapped[list[str]]
    expires_at: Mapped[datetime]


class AuditEntry(Base):
    """One review, erasure or change of rights or caps in this store."""

    __tablename__ = "audit_log"

    # A UUIDv7, so the ids sort by time.
    id: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor: Mapped[str]
    by_agent: Mapped[bool]
    action: Mapped[str]
    # None if it concerns the whole team.
    scope_id: Mapped[int | None] = mapped_column(ForeignKey("scopes.id"), index=True)
    # Ids and figures only. No purge reaches this table.
    subject: Mapped[str]
