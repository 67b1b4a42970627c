from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class Cycle(Base):
    """How far one job has got through its phases. Each step commits with its place here."""

    __tablename__ = "cycles"
    __table_args__ = (Index(None, "scope_id", "plan", "id"), NEVER_REUSE_IDS)

    id: Mapped[SerialId]
    job_id: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    plan: Mapped[str]
    # None once it has finished.
    phase: Mapped[str | None]
    cursor: Mapped[int]
    # Counts, and what one step leaves for the next.
    state: Mapped[JsonObject]
    skipped: Mapped[list[str]]
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    def keep(self, **values: Any) -> None:
        self.state = self.state | values

    def count(self, name: str, more: int = 1) -> None:
        self.keep(**{name: self.counted(name) + more})

    def counted(self, name: str) -> int:
        return int(self.state.get(name, 0))


class ChangeKind(StrEnum):
    EVICTED = "evicted"
    MERGED = "merged"
    SUPERSEDED = "superseded"
    REVISED = "revised"
    REFLECTED = "reflected"
    PROPOSED = "proposed"
    FOUND_CONTRADICTION = "found_contradiction"
    MERGED_ENTITY = "merged_entity"
    ENDED_RELATION = "ended_relation"


class Change(Base):
    """One thing that a cycle did. It holds ids and fixed phrases, and so nothing to purge."""

    __tablename__ = "cycle_changes"
    __table_args__ = (Index(None, "scope_id", "did"), NEVER_REUSE_IDS)

    id: Mapped[SerialId]
    cycle_id: Mapped[int] = mapped_column(ForeignKey("cycles.id"), index=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    did: Mapped[str]
    reason: Mapped[str]
    # Of memories, unless `did` names an entity or a relation.
    subject_id: Mapped[int]
    other_id: Mapped[int | None]
    # The version that it wrote, if any.
    version: Mapped[int | None]
    created_at: Mapped[datetime]
    undone_at: Mapped[datetime | None]


class ClaimKey(Base):
    """The memory that last made a claim with this key. It is how sleep compares no pairs."""

    __tablename__ = "claim_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    scope_id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[int] = mapped_column(primary_key=True)
    memory_id: Mapped[int]
