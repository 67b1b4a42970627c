"""Statistics of a scope's memory: tier sizes, weights, confidence and recent activity."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select

from teamlore.db.database import Tx
from teamlore.graph import edges, queries
from teamlore.memories import visibility
from teamlore.memories.models import COLD, Memory, MemoryRole
from teamlore.sleep import learnings
from teamlore.sleep.models import Change, ChangeKind, Cycle
from teamlore.sleep.steps import DEFAULT_OPTIONS
from teamlore.tiers import hot, warm
from teamlore.tiers.models import Retrieval

_DAY = timedelta(days=1)
_WEEK = timedelta(days=7)
_REVISING_KINDS = (ChangeKind.REVISED, ChangeKind.SUPERSEDED, ChangeKind.MERGED)
_CONSOLIDATING_PLANS = ("concat", "summarize")
_MAX_REFLECTIONS_READ = 1_000


@dataclass(frozen=True)
class Sizes:
    hot_rows: int
    warm_memories: int
    cold_memories: int
    reflections: int
    entities: int
    edges: int


@dataclass(frozen=True)
class WarmHealth:
    """Averages and counts over the warm memories."""

    total: int
    mean_weight: float
    mean_confidence: float
    # How many have a weight below the default eviction threshold.
    below_eviction: int
    # How many have a confidence below the default revision threshold.
    below_revision: int
    # The share that sleep has not revised in the last week.
    stable_percent: float


def measure_sizes(tx: Tx, scope_id: int, now: datetime) -> Sizes:
    is_reflection = (Memory.role == MemoryRole.REFLECTION) & visibility.current(now)
    counts = tx.execute(
        select(
            func.count().filter(warm.condition(now)).label("warm"),
            func.count().filter(Memory.status == COLD).label("cold"),
            func.count().filter(is_reflection).label("reflections"),
        ).where(Memory.scope_id == scope_id)
    ).one()
    return Sizes(
        hot_rows=hot.count(tx, scope_id),
        warm_memories=counts.warm,
        cold_memories=counts.cold,
        reflections=counts.reflections,
        entities=queries.count_nodes(tx, scope_id, now),
        edges=edges.count_edges(tx, scope_id, now),
    )


def last_consolidated_at(tx: Tx, scope_id: int) -> datetime | None:
    """Return when a consolidation-only cycle last finished. Full sleep cycles do not count."""
    return tx.scalar(
        select(func.max(Cycle.finished_at)).where(
            Cycle.scope_id == scope_id, Cycle.plan.in_(_CONSOLIDATING_PLANS)
        )
    )


def measure_warm_health(tx: Tx, scope_id: int, now: datetime) -> WarmHealth:
    has_low_weight = Memory.weight < DEFAULT_OPTIONS.eviction_threshold
    has_low_confidence = Memory.confidence < DEFAULT_OPTIONS.revision_threshold
    revised_ids = select(Change.subject_id).where(_is_revision_since(scope_id, now - _WEEK))
    measures = tx.execute(
        select(
            func.count().label("total"),
            func.avg(Memory.weight).label("weight"),
            func.avg(Memory.confidence).label("confidence"),
            func.count().filter(has_low_weight).label("light"),
            func.count().filter(has_low_confidence).label("doubted"),
            func.count().filter(Memory.id.in_(revised_ids)).label("revised"),
        ).where(Memory.scope_id == scope_id, warm.condition(now))
    ).one()

    revised_share = measures.revised / measures.total if measures.total else 0
    return WarmHealth(
        total=measures.total,
        mean_weight=round(measures.weight or 0, 4),
        mean_confidence=round(measures.confidence or 0, 4),
        below_eviction=measures.light,
        below_revision=measures.doubted,
        stable_percent=round(100 * (1 - revised_share), 1),
    )


def count_revisions_in_last_day(tx: Tx, scope_id: int, now: datetime) -> int:
    count = select(func.count()).where(_is_revision_since(scope_id, now - _DAY))
    return tx.execute(count).scalar_one()


def count_retrievals_in_last_day(tx: Tx, scope_id: int, now: datetime) -> int:
    count = select(func.count()).where(
        Retrieval.scope_id == scope_id, Retrieval.created_at > now - _DAY
    )
    return tx.execute(count).scalar_one()


def contradictions_per_reflection(tx: Tx, scope_id: int, now: datetime) -> float:
    """Return the mean number of contradictions in the last week's reflections."""
    counts = [
        len(reflection.details.contradictions)
        for reflection in learnings.reflections(tx, scope_id, now, limit=_MAX_REFLECTIONS_READ)
        if reflection.created_at > now - _WEEK
    ]
    return sum(counts) / len(counts) if counts else 0


def _is_revision_since(scope_id: int, since: datetime) -> ColumnElement[bool]:
    return (
        (Change.scope_id == scope_id)
        & Change.kind.in_(_REVISING_KINDS)
        & (Change.created_at > since)
    )
