"""Select and order memories by their kind. Each category maps to one of a few kinds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, select

from teamlore.common import memory_kinds
from teamlore.db.database import Tx, in_batches
from teamlore.memories import store, visibility
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.memories.store import Wording
from teamlore.scopes.models import ScopeIds

_KIND = case(memory_kinds.BY_CATEGORY, value=Memory.category, else_=memory_kinds.DEFAULT_KIND)
# Sort sort_keys: the lowest rank comes first. Any other confidence, or none, ranks in the middle.
_KIND_RANK = case({kind: rank for rank, kind in enumerate(memory_kinds.KINDS)}, value=_KIND)
_CONFIDENCE_RANK = case(
    {"high": 0, "low": 2}, value=Memory.details["confidence"].as_string(), else_=1
)


class Labels(NamedTuple):
    """A filter: a memory needs one of the kinds and one of the tags. An empty list allows all."""

    kinds: Sequence[str] | None = None
    tags: Sequence[str] | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions = store.labelled(self.tags)
        if self.kinds:
            conditions.append(_KIND.in_(self.kinds))
        return conditions


@dataclass(frozen=True)
class ChainRecall:
    """The recallable memories of one scope and its ancestors, in order of priority.

    They are ordered by kind, confidence, importance, and then the nearness of their scope.
    """

    # Nearest first.
    scope_ids: Sequence[int]
    # The scopes that the reader has a grant for. As in a briefing, reviewed memory needs none.
    granted: ScopeIds
    labels: Labels
    now: datetime

    def count(self, tx: Tx) -> int:
        return tx.scalar(self._select().with_only_columns(func.count())) or 0

    def first(self, tx: Tx, limit: int) -> list[Memory]:
        order = [*self._priority(), Memory.updated_at.desc(), Memory.uuid.desc()]
        return list(tx.scalars(self._select().order_by(*order).limit(limit)))

    def order_matches(self, tx: Tx, scores: Mapping[int, float]) -> list[int]:
        """Order the ids of a search's matches. Ties go to the best score, then to the newest."""
        sort_keys = {}
        for batch in in_batches(scores):
            statement = self._select().where(Memory.id.in_(batch))
            columns = [Memory.id, Memory.updated_at, *self._priority()]
            rows = tx.execute(statement.with_only_columns(*columns))
            for memory_id, updated_at, *priority in rows:
                sort_keys[memory_id] = (
                    *priority,
                    -scores[memory_id],
                    -updated_at.timestamp(),
                    -memory_id,
                )
        return sorted(sort_keys, key=lambda memory_id: sort_keys[memory_id])

    def _select(self) -> Select[Memory]:
        return select(Memory).where(
            Memory.scope_id.in_(self.scope_ids),
            Memory.scope_id.in_(self.granted) | (Memory.trust == Trust.REVIEWED),
            visibility.recallable(self.now),
            *self.labels.conditions(),
        )

    def _priority(self) -> list[ColumnElement[Any]]:
        priority: list[ColumnElement[Any]] = [_KIND_RANK, _CONFIDENCE_RANK, -Memory.importance]
        if self.scope_ids:
            distances = {scope_id: distance for distance, scope_id in enumerate(self.scope_ids)}
            priority.append(case(distances, value=Memory.scope_id))
        return priority


def best_matches(tx: Tx, scores: Mapping[int, float], labels: Labels, now: datetime) -> list[int]:
    """Order the ids of a search's recallable matches, the best and then the newest first."""
    wanted = select(Memory.id, Memory.updated_at)
    wanted = wanted.where(visibility.recallable(now), *labels.conditions())
    sort_keys = {}
    for batch in in_batches(scores):
        for memory_id, updated_at in tx.execute(wanted.where(Memory.id.in_(batch))):
            sort_keys[memory_id] = (-scores[memory_id], -updated_at.timestamp(), memory_id)
    return sorted(sort_keys, key=lambda memory_id: sort_keys[memory_id])


def load_in_order(tx: Tx, memory_ids: Collection[int]) -> list[Memory]:
    """Load these memories in the order given. One that was purged meanwhile is left out."""
    memories = tx.scalars(select(Memory).where(Memory.id.in_(memory_ids)))
    by_id = {memory.id: memory for memory in memories}
    return [by_id[memory_id] for memory_id in memory_ids if memory_id in by_id]


def find_duplicate(tx: Tx, scope_id: int, wording: Wording) -> Memory | None:
    """Find another active memory of the scope with exactly this kind and text."""
    same_text = select(Memory).filter_by(
        scope_id=scope_id,
        fingerprint=fingerprint(wording.content),
        content=wording.content,
        status=ACTIVE,
    )
    same_kind = Labels(kinds=[memory_kinds.kind_of(wording.category)])
    return tx.scalar(same_text.where(Memory.key != wording.key, *same_kind.conditions()))
