"""Phase 1: weigh each memory by its use, and adapt how much each signal counts."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import exists, func, select

from teamlore.db.database import Tx
from teamlore.graph.models import Mention, Relation
from teamlore.memories.entries import stated_at
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole
from teamlore.sleep.models import Change, ChangeKind, Cycle
from teamlore.sleep.steps import CycleStep
from teamlore.tiers import feedback
from teamlore.tiers.models import Retrieval

WEIGHTS = {
    "recency": 0.25,
    "frequency": 0.2,
    "centrality": 0.2,
    "reflection": 0.15,
    "stability": 0.2,
}
DOUBTED = 0.4
# What nobody doubts keeps this weight, the default threshold of eviction, until long unused.
_FLOOR, _GRACE_DAYS = 0.1, 60
_OUTCOME_FACTORS = {"error": 2, "decision": 1.5, "success": 1.2}
_LEAST_FEEDBACK, _LEAST_JUDGED = 100, 50
IS_WARM = (Memory.status == ACTIVE) & (Memory.role == MemoryRole.FACT)


def adapt(step: CycleStep) -> bool:
    tx, scope_id = step.tx, step.cycle.scope_id
    before = select(Cycle.state).filter_by(scope_id=scope_id, plan="sleep", phase=None)
    earlier = tx.scalar(before.order_by(Cycle.id.desc()).limit(1)) or {}
    own = select(Retrieval.outcome, func.count()).filter_by(scope_id=scope_id)
    outcomes = Counter(dict(tx.execute(own.group_by(Retrieval.outcome)).all()))
    given = outcomes.total() - outcomes[None]
    judged = outcomes[feedback.POSITIVE] + outcomes[feedback.NEGATIVE]
    weights = earlier.get("weights", WEIGHTS)
    if given >= _LEAST_FEEDBACK and judged >= _LEAST_JUDGED and given != earlier.get("feedback"):
        weights = _adapted(weights, _success_of_the_weighty(tx, scope_id))
    counts = select(func.count().label("n")).where(
        Retrieval.scope_id == scope_id, Retrieval.memory_id.is_not(None)
    )
    most = tx.scalar(select(func.max(counts.group_by(Retrieval.memory_id).subquery().c.n)))
    step.cycle.keep(weights=weights, feedback=given, most_accesses=most or 0)
    return False


def _success_of_the_weighty(tx: Tx, scope_id: int) -> float:
    """The positive share of the feedback on memories of median weight or more."""
    warm = select(Memory.weight).where(Memory.scope_id == scope_id, IS_WARM)
    count = tx.scalar(warm.with_only_columns(func.count())) or 0
    median = tx.scalar(warm.order_by(Memory.weight).offset(count // 2).limit(1)) or 0
    sums = warm.with_only_columns(func.sum(Memory.positives), func.sum(Memory.negatives))
    good, bad = (int(each or 0) for each in tx.execute(sums.where(Memory.weight >= median)).one())
    return good / (good + bad) if good + bad else 0.5


def _adapted(weights: dict[str, float], success: float) -> dict[str, float]:
    nudges = {}
    if success > 0.6:
        nudges = {"recency": 0.01, "frequency": 0.005}
    elif success < 0.4:
        nudges = {"centrality": 0.01, "reflection": 0.01, "recency": -0.01}
    moved = {name: value + nudges.get(name, 0) for name, value in weights.items()}
    total = sum(moved.values())
    return {name: round(min(max(value / total, 0.05), 0.5), 4) for name, value in moved.items()}


def score(step: CycleStep) -> bool:
    tx, batch = step.tx, step.next_memories(IS_WARM)
    now, ids = tx.now(), [memory.id for memory in batch]
    accesses, cited = feedback.accesses(tx, ids), _citations(tx, batch)
    links = _counts(tx, Mention.memory_id, ids)
    links += _counts(tx, Relation.memory_id, ids, Relation.valid_until.is_(None))
    revisions = _revisions(tx, step.cycle.scope_id, ids, now)
    busiest = max(1, math.log1p(step.cycle.counted("most_accesses")))
    for memory in batch:
        count, last = accesses.get(memory.id) or (0, stated_at(memory))
        idle_days = max((now - last) / timedelta(days=1), 0)
        stability = 1 - min(1, revisions[memory.id] / 5) if memory.id in revisions else 0.5
        signals = {
            "recency": 1 / (1 + idle_days),
            "frequency": math.log1p(count) / busiest,
            "centrality": min(1, links[memory.id] / 20),
            "reflection": min(1, cited[memory.uuid] / 3),
            "stability": stability * (idle_days < _GRACE_DAYS),
        }
        weighed = sum(step.cycle.state["weights"][name] * signals[name] for name in signals)
        memory.weight = _weight(memory, weighed, is_recent=idle_days < _GRACE_DAYS)
        if _graduates(memory, now):
            memory.graduated_at = now
            step.cycle.count("graduated")
    step.cycle.count("scored", len(batch))
    return bool(batch)


def _weight(memory: Memory, weighed: float, *, is_recent: bool) -> float:
    weight = weighed * _OUTCOME_FACTORS.get(memory.details.outcome_type or "", 1)
    if (hinted := memory.details.hints.importance) is not None:
        weight = (weight + hinted) / 2
    weight += feedback.WEIGHT_STEP * (memory.positives - memory.negatives)
    return feedback.bounded(
        max(weight, _FLOOR) if is_recent and memory.confidence >= DOUBTED else weight
    )


def _graduates(memory: Memory, now: datetime) -> bool:
    is_proven = memory.positives >= 3 and memory.confidence >= 0.9
    has_lasted = now - (memory.first_positive_at or now) > timedelta(days=1)
    return is_proven and has_lasted and memory.graduated_at is None


def _counts(tx: Tx, column: Any, values: Sequence[Any], *conditions: Any) -> Counter[Any]:
    found = select(column, func.count()).where(column.in_(values), *conditions).group_by(column)
    return Counter(dict(tx.execute(found).all()))


def _citations(tx: Tx, batch: Sequence[Memory]) -> Counter[str]:
    by_reflection = exists().where(
        Memory.uuid == Lineage.derived, Memory.role == MemoryRole.REFLECTION
    )
    return _counts(tx, Lineage.source, [memory.uuid for memory in batch], by_reflection)


def _revisions(tx: Tx, scope_id: int, ids: Sequence[int], now: datetime) -> dict[int, int]:
    """For those that a model ever revised: how often in the last week."""
    lately = func.count().filter(Change.created_at > now - timedelta(days=7))
    found = select(Change.subject_id, lately).filter_by(scope_id=scope_id, did=ChangeKind.REVISED)
    return dict(
        tx.execute(found.where(Change.subject_id.in_(ids)).group_by(Change.subject_id)).all()
    )
