"""The tables of scopes, their aliases and moves, and workspaces."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Select, false
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import Base, SerialId, utc_now

# Some scopes, as a list of ids or as a subquery. Use it as `column.in_(scope_ids)`.
ScopeIds = Collection[int] | Select[int]
# An id that matches no row. Queries use it for a scope that does not exist yet.
NO_SCOPE_ID = 0


class ScopeType(StrEnum):
    REPO = "repo"
    SHARED = "shared"
    LOCAL = "local"
    # One person's private conversations in one repo. Its key is the repo's.
    PRIVATE = "private"
    PROJECT = "project"
    SESSION = "session"


class Scope(Base):
    """A node of the tree that every session and memory belongs to."""

    __tablename__ = "scopes"

    id: Mapped[SerialId]
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("scopes.id"))
    path: Mapped[str] = mapped_column(unique=True)
    type: Mapped[str]
    key: Mapped[str]
    # Only local and private scopes have an owner.
    owner: Mapped[str | None]
    # Incremented when text or vectors are erased, so that copies get dropped. See `epochs.py`.
    erasures: Mapped[int] = mapped_column(server_default="0")
    # If set, no lesson is put in use without a review, and hooks say only reviewed memory.
    reviewed_only: Mapped[bool] = mapped_column(server_default=false())
    created_at: Mapped[datetime] = mapped_column(default=utc_now)

    @property
    def is_private(self) -> bool:
        return self.type == ScopeType.PRIVATE

    @property
    def is_unclaimed(self) -> bool:
        """Whether the scope was created by path, and has no repo key yet. Its key is its path."""
        return self.key == self.path and self.type not in (ScopeType.LOCAL, ScopeType.SHARED)


class ScopeAlias(Base):
    """A name that callers use for a scope, such as `repo:github.com/acme/api`."""

    __tablename__ = "scope_aliases"

    alias: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))


class ScopeMove(Base):
    """A move without forwarding, after which the old name no longer leads to what was moved."""

    __tablename__ = "scope_moves"

    old_alias: Mapped[str] = mapped_column(primary_key=True)
    new_alias: Mapped[str] = mapped_column(primary_key=True)


class Workspace(Base):
    """Scopes that are consulted together. It holds no memory itself."""

    __tablename__ = "workspaces"

    key: Mapped[str] = mapped_column(primary_key=True)
    profile: Mapped[JsonObject]
