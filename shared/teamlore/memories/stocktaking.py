"""List and count what some scopes hold. Unlike a recall, this includes expired memories."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Select, func, select, tuple_

from teamlore.common.memory_kinds import kind_of
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.by_kind import Labels
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole

_CREATOR = func.coalesce(Memory.details["createdBy"].as_string(), Memory.author)
_ROWS_PER_FETCH = 2_000


class Position(NamedTuple):
    """A cursor for paging through `Stock.last_changed`."""

    updated_at: datetime
    uuid: str


@dataclass(frozen=True)
class Stock:
    """The memories of some scopes that match every field that is given."""

    scope_ids: Collection[int]
    labels: Labels = field(default_factory=Labels)
    creator: str | None = None
    include_inactive: bool = False
    include_tasks: bool = False

    def count(self, tx: Tx) -> int:
        return tx.scalar(self.select().with_only_columns(func.count())) or 0

    def last_changed(self, tx: Tx, limit: int, after: Position | None) -> Sequence[Memory]:
        statement = self.select().order_by(Memory.updated_at.desc(), Memory.uuid.desc())
        if after:
            statement = statement.where(tuple_(Memory.updated_at, Memory.uuid) < tuple(after))
        return tx.scalars(statement.limit(limit)).all()

    def oldest_first(self, tx: Tx) -> Sequence[Memory]:
        return tx.scalars(self.select().order_by(Memory.created_at, Memory.id)).all()

    def select(self) -> Select[Memory]:
        statement = select(Memory).where(
            Memory.scope_id.in_(self.scope_ids), *self.labels.conditions()
        )
        if not self.include_inactive:
            statement = statement.where(Memory.status == ACTIVE)
        if not self.include_tasks:
            statement = statement.where(visibility.knowledge())
        if self.creator:
            statement = statement.where(_CREATOR.in_([self.creator]))
        return statement


@dataclass
class Totals:
    # These three count the active memories.
    by_scope_id: Counter[int] = field(default_factory=Counter)
    by_kind: Counter[str] = field(default_factory=Counter)
    by_tag: Counter[str] = field(default_factory=Counter)
    inactive: int = 0
    # The number of links from a memory to its successor, or from a summary to its exchanges.
    links: int = 0


def creator_of(memory: Memory) -> str:
    """Return who made a memory: the name that its writer gave, or else its author."""
    return memory.details.created_by or memory.author


def totals(tx: Tx, scope_ids: Collection[int]) -> Totals:
    result = Totals()
    active = Stock(scope_ids, include_tasks=True).select()
    active_labels = active.with_only_columns(Memory.scope_id, Memory.category, Memory.tags)
    rows = tx.execute(active_labels.execution_options(yield_per=_ROWS_PER_FETCH))
    for scope_id, category, tags in rows:
        result.by_scope_id[scope_id] += 1
        result.by_kind[kind_of(category)] += 1
        result.by_tag.update(tags)

    everything = Stock(scope_ids, include_inactive=True, include_tasks=True).select()
    count = everything.with_only_columns(func.count()).select_from(Memory)
    result.inactive = tx.scalar(count.where(Memory.status != ACTIVE)) or 0
    successor_links = count.where(Memory.superseded_by.is_not(None))
    exchanges = count.where(Memory.role == MemoryRole.EXCHANGE)
    summary_links = exchanges.join(Lineage, Lineage.derived == Memory.uuid)
    result.links = (tx.scalar(successor_links) or 0) + (tx.scalar(summary_links) or 0)
    return result
