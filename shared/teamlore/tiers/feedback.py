"""Log what is retrieved, and learn from how it turned out."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import func, insert, select

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory, SleepProgress
from teamlore.tiers.models import Retrieval

POSITIVE, NEGATIVE = "positive", "negative"
WEIGHT_STEP, _CONFIDENCE_STEP = 0.05, 0.1


def log(tx: Tx, scope_id: int, hits: Sequence[Memory | Event]) -> list[int]:
    """Returns the id of each retrieval."""
    rows = [
        {
            "memory_id": None,
            "hot_id": None,
            "memory_id" if isinstance(hit, Memory) else "hot_id": hit.id,
        }
        for hit in hits
    ]
    added = insert(Retrieval).values(scope_id=scope_id, created_at=tx.now()).returning(Retrieval.id)
    return sorted(tx.connection().scalars(added, rows)) if rows else []


def accesses(tx: Tx, memory_ids: Collection[int]) -> dict[int, tuple[int, datetime]]:
    """How often each was retrieved, and when last. A hit that did harm does not count."""
    found = select(Retrieval.memory_id, func.count(), func.max(Retrieval.created_at))
    found = found.where(
        Retrieval.memory_id.in_(memory_ids), Retrieval.outcome.is_distinct_from(NEGATIVE)
    )
    return {id_ or 0: (n, last) for id_, n, last in tx.execute(found.group_by(Retrieval.memory_id))}


def record(
    tx: Tx, scope_id: int, retrieval_ids: Collection[int], outcome: str, details: JsonObject | None
) -> int:
    """Under the scope's lock. A retrieval has one outcome, so sending it twice counts once."""
    updated, now = 0, tx.now()
    for batch in in_batches(set(retrieval_ids)):
        own = select(Retrieval).where(Retrieval.scope_id == scope_id, Retrieval.id.in_(batch))
        for retrieval in tx.scalars(own).all():
            memory = tx.get(Memory, retrieval.memory_id) if retrieval.memory_id else None
            if memory and retrieval.outcome != outcome:
                count(memory, retrieval.outcome, -1, now)
                count(memory, outcome, 1, now)
            retrieval.outcome, retrieval.details, updated = outcome, details, updated + 1
    return updated


def count(memory: Memory, outcome: str | None, times: int, now: datetime) -> None:
    if outcome == POSITIVE:
        memory.positives += times
        memory.first_positive_at = memory.first_positive_at or now
    elif outcome == NEGATIVE:
        memory.negatives += times
        times = -times
    else:
        return
    memory.weight = bounded(memory.weight + times * WEIGHT_STEP)
    memory.confidence = bounded(memory.confidence + times * _CONFIDENCE_STEP)
    # So that the scope counts as changed.
    memory.examined, memory.revised_at = min(memory.examined, SleepProgress.COMPARED), None


def bounded(share: float) -> float:
    return round(min(max(share, 0), 1), 4)
