"""Sleep's tables: cycles, the changes that they made, and the index of claims."""

from datetime import datetime
from enum import StrEnum
from typing import TypedDict, cast

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class ChangeKind(StrEnum):
    """What a cycle can do. Each is recorded as a `Change`, and counted. The values are stored."""

    EVICTED = "evicted"
    MERGED = "merged"
    SUPERSEDED = "superseded"
    REVISED = "revised"
    REFLECTED = "reflected"
    PROPOSED = "proposed"
    FOUND_CONTRADICTION = "found_contradiction"
    MERGED_ENTITY = "merged_entity"
    ENDED_RELATION = "ended_relation"


class Tally(StrEnum):
    """What a cycle counts beside its changes. The values are stored."""

    # Hot rows that were consolidated, and the memories that they became.
    HOT_ROWS = "hot_rows"
    WARM_ROWS = "warm_rows"
    SCORED = "scored"
    GRADUATED = "graduated"
    # Memories with low confidence, and those of them that a model was asked to revise.
    FLAGGED = "flagged"
    ASKED = "asked"
    # Doubts about two memories that were put to a reviewer.
    QUESTIONS = "questions"
    EDGES_ENDED = "edges_ended"


class CycleNotes(TypedDict, total=False):
    """What one step leaves for later steps, the next cycle or the report. The keys are stored."""

    # How much each signal counts in a memory's weight.
    weights: dict[str, float]
    # How many of the scope's retrievals had an outcome when those weights were set.
    feedback: int
    # The highest number of uses of any one memory in the scope.
    most_accesses: int
    # The `claims.KEYS_VERSION` of the scope's claim keys.
    keys_version: int
    # The reflection that the cycle made, and how many memories it was drawn from.
    reflection_id: int
    reviewed: int


class Cycle(Base):
    """One job's progress through its phases. Each step saves its position here as it commits."""

    __tablename__ = "cycles"
    __table_args__ = (Index(None, "scope_id", "plan", "id"), NEVER_REUSE_IDS)

    id: Mapped[SerialId]
    job_id: Mapped[str] = mapped_column(unique=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # A key of `phases.PLANS`.
    plan: Mapped[str]
    # None once it has finished.
    phase: Mapped[str | None]
    # The id of the last memory that this phase has dealt with.
    cursor: Mapped[int]
    # The notes and the counts, in one flat object. Use the methods below.
    state: Mapped[JsonObject]
    # Each phase that was left out, and why.
    skipped: Mapped[list[str]]
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    @property
    def notes(self) -> CycleNotes:
        return cast(CycleNotes, self.state)

    def count_of(self, counter: Tally | ChangeKind) -> int:
        return int(self.state.get(counter.value, 0))

    # Each of these assigns a new value, because SQLAlchemy sees no change inside a JSON column.

    def save_notes(self, notes: CycleNotes) -> None:
        self.state = {**self.state, **notes}

    def add_to_count(self, counter: Tally | ChangeKind, amount: int = 1) -> None:
        self.state = {**self.state, counter.value: self.count_of(counter) + amount}

    def record_skipped(self, explanation: str) -> None:
        self.skipped = [*self.skipped, explanation]


class Change(Base):
    """One thing that a cycle did. It holds no user text, so a purge can skip it."""

    __tablename__ = "cycle_changes"
    __table_args__ = (Index(None, "scope_id", "did"), NEVER_REUSE_IDS)

    id: Mapped[SerialId]
    cycle_id: Mapped[int] = mapped_column(ForeignKey("cycles.id"), index=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # A `ChangeKind`.
    kind: Mapped[str] = mapped_column("did")
    reason: Mapped[str]
    # What was changed, and what caused it. These are memory ids, except that they are entity ids
    # for MERGED_ENTITY, and the subject is a relation id for ENDED_RELATION.
    subject_id: Mapped[int]
    other_id: Mapped[int | None]
    # The version of the memory that it wrote, if any.
    version: Mapped[int | None]
    created_at: Mapped[datetime]
    undone_at: Mapped[datetime | None]


class ClaimKey(Base):
    """The memory that last made a claim with this key.

    A new claim looks up its rivals here, so that sleep need not compare every pair of memories.
    """

    __tablename__ = "claim_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    scope_id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[int] = mapped_column(primary_key=True)
    memory_id: Mapped[int]
