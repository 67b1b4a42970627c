"""The scoring phase: set each warm memory's weight from its use.

A memory with enough positive feedback "graduates", and is then never evicted.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import exists, func, select

from teamlore.db.database import Tx
from teamlore.graph.models import Mention, Relation
from teamlore.memories.entries import stated_at
from teamlore.memories.models import Lineage, Memory, MemoryRole
from teamlore.sleep import uses
from teamlore.sleep.models import Change, ChangeKind, CycleNotes, Tally
from teamlore.sleep.steps import DEFAULT_OPTIONS, CycleStep
from teamlore.tiers import feedback, warm

# A memory with less confidence than this is in doubt, whatever threshold one cycle is given.
DOUBTED_BELOW = DEFAULT_OPTIONS.revision_threshold
# Grace period: a memory that is not in doubt keeps enough weight to avoid eviction, until it has
# been unused for `_GRACE_DAYS`.
_GRACE_WEIGHT = DEFAULT_OPTIONS.eviction_threshold
_GRACE_DAYS = 60

# The counts at which a signal reaches 1 or, for stability, 0.
_LINKS_FOR_FULL_CENTRALITY = 20
_CITATIONS_FOR_FULL_REFLECTION = 3
_REVISIONS_FOR_NO_STABILITY = 5
_REVISION_WINDOW = timedelta(days=7)
_STABILITY_IF_NEVER_REVISED = 0.5
_OUTCOME_TYPE_FACTORS = {"error": 2, "decision": 1.5, "success": 1.2}

_POSITIVES_TO_GRADUATE = 3
_CONFIDENCE_TO_GRADUATE = 0.9
_TIME_TO_GRADUATE = timedelta(days=1)


@dataclass(frozen=True)
class _Usage:
    """How one memory has been used."""

    accesses: float
    # Since it was last used or, if it never was, since it was stored.
    idle_days: float
    # Its mentions and relations in the graph.
    links: int
    # The reflections that were drawn from it.
    citations: int
    # None if no model has ever revised it.
    recent_revisions: int | None

    @property
    def is_in_grace(self) -> bool:
        return self.idle_days < _GRACE_DAYS


def score(step: CycleStep) -> bool:
    """Weigh the next batch of warm memories."""
    now = step.tx.now()
    batch = step.next_memories(warm.condition(now))
    usage_by_id = _measure_usage(step.tx, step.scope_id, batch, now)
    for memory in batch:
        memory.weight = _weigh(memory, usage_by_id[memory.id], step.cycle.notes)
        if _is_ready_to_graduate(memory, now):
            memory.graduated_at = now
            step.cycle.add_to_count(Tally.GRADUATED)
    step.cycle.add_to_count(Tally.SCORED, len(batch))
    return bool(batch)


def _weigh(memory: Memory, usage: _Usage, notes: CycleNotes) -> float:
    signals = _signals(usage, notes["most_accesses"])
    weight = sum(notes["weights"][name] * signal for name, signal in signals.items())

    if memory.details.outcome_type in _OUTCOME_TYPE_FACTORS:
        weight *= _OUTCOME_TYPE_FACTORS[memory.details.outcome_type]
    hinted_importance = memory.details.hints.importance
    if hinted_importance is not None:
        weight = (weight + hinted_importance) / 2
    weight += feedback.WEIGHT_STEP * (memory.positives - memory.negatives)

    if usage.is_in_grace and memory.confidence >= DOUBTED_BELOW:
        weight = max(weight, _GRACE_WEIGHT)
    return feedback.clamp(weight)


def _signals(usage: _Usage, most_accesses: int) -> dict[str, float]:
    """Turn a memory's use into signals, each from 0 to 1."""
    return {
        "recency": 1 / (1 + usage.idle_days),
        "frequency": min(1, math.log1p(usage.accesses) / max(1, math.log1p(most_accesses))),
        "centrality": min(1, usage.links / _LINKS_FOR_FULL_CENTRALITY),
        "reflection": min(1, usage.citations / _CITATIONS_FOR_FULL_REFLECTION),
        "stability": _stability(usage),
    }


def _stability(usage: _Usage) -> float:
    # Otherwise this signal alone would keep an unused memory for ever.
    if not usage.is_in_grace:
        return 0
    if usage.recent_revisions is None:
        return _STABILITY_IF_NEVER_REVISED
    return 1 - min(1, usage.recent_revisions / _REVISIONS_FOR_NO_STABILITY)


def _is_ready_to_graduate(memory: Memory, now: datetime) -> bool:
    """Say whether the memory has had enough positive feedback, for long enough, to graduate."""
    if memory.graduated_at is not None or memory.first_positive_at is None:
        return False
    return (
        memory.positives >= _POSITIVES_TO_GRADUATE
        and memory.confidence >= _CONFIDENCE_TO_GRADUATE
        and now - memory.first_positive_at > _TIME_TO_GRADUATE
    )


def _measure_usage(
    tx: Tx, scope_id: int, batch: Sequence[Memory], now: datetime
) -> dict[int, _Usage]:
    memory_ids = [memory.id for memory in batch]
    accesses_by_id = uses.count(tx, memory_ids)
    citations = _count_citations(tx, [memory.uuid for memory in batch])
    links = _count_links(tx, memory_ids)
    revisions = _count_recent_revisions(tx, scope_id, memory_ids, now)

    usage_by_id = {}
    for memory in batch:
        accesses = accesses_by_id[memory.id]
        last_used_at = accesses.last_at or stated_at(memory)
        usage_by_id[memory.id] = _Usage(
            accesses=accesses.times,
            idle_days=max((now - last_used_at) / timedelta(days=1), 0),
            links=links[memory.id],
            citations=citations[memory.uuid],
            recent_revisions=revisions.get(memory.id),
        )
    return usage_by_id


def _count_citations(tx: Tx, memory_uuids: Sequence[str]) -> Counter[str]:
    is_by_reflection = exists().where(
        Memory.uuid == Lineage.derived, Memory.role == MemoryRole.REFLECTION
    )
    citations = (
        select(Lineage.source, func.count())
        .where(Lineage.source.in_(memory_uuids), is_by_reflection)
        .group_by(Lineage.source)
    )
    return Counter(dict(tx.execute(citations).all()))


def _count_links(tx: Tx, memory_ids: Sequence[int]) -> Counter[int]:
    mentions = (
        select(Mention.memory_id, func.count())
        .where(Mention.memory_id.in_(memory_ids))
        .group_by(Mention.memory_id)
    )
    relations = (
        select(Relation.memory_id, func.count())
        .where(Relation.memory_id.in_(memory_ids), Relation.valid_until.is_(None))
        .group_by(Relation.memory_id)
    )
    mention_counts = Counter(dict(tx.execute(mentions).all()))
    relation_counts = Counter(dict(tx.execute(relations).all()))
    return mention_counts + relation_counts


def _count_recent_revisions(
    tx: Tx, scope_id: int, memory_ids: Sequence[int], now: datetime
) -> dict[int, int]:
    """Count the recent revisions of each memory. One that was never revised is left out."""
    recent_count = func.count().filter(Change.created_at > now - _REVISION_WINDOW)
    revisions = (
        select(Change.subject_id, recent_count)
        .where(
            Change.scope_id == scope_id,
            Change.kind == ChangeKind.REVISED,
            Change.subject_id.in_(memory_ids),
        )
        .group_by(Change.subject_id)
    )
    return dict(tx.execute(revisions).all())
