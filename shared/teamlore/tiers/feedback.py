"""Log what is retrieved, and learn from how it turned out."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, insert, select

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import Event
from teamlore.memories.models import Memory, SleepProgress
from teamlore.tiers.models import Retrieval

POSITIVE = "positive"
NEGATIVE = "negative"
# How far one outcome moves a memory.
WEIGHT_STEP = 0.05
_CONFIDENCE_STEP = 0.1


class Accesses(NamedTuple):
    """How often a memory was retrieved, and when last."""

    times: int
    last_at: datetime | None


_NEVER_ACCESSED = Accesses(0, None)


def log_retrievals(tx: Tx, scope_id: int, rows: Sequence[Memory | Event]) -> list[int]:
    """Log that these memories and hot rows were retrieved. Return the id of each retrieval."""
    if not rows:
        return []
    values: list[dict[str, int | None]] = []
    for row in rows:
        if isinstance(row, Memory):
            values.append({"memory_id": row.id, "hot_id": None})
        else:
            values.append({"memory_id": None, "hot_id": row.id})
    statement = (
        insert(Retrieval).values(scope_id=scope_id, created_at=tx.now()).returning(Retrieval.id)
    )
    # Ids rise in the order of the rows, but RETURNING promises no order.
    return sorted(tx.connection().scalars(statement, values))


def count_accesses(tx: Tx, memory_ids: Collection[int]) -> dict[int, Accesses]:
    """Count the retrievals of each of these memories, except those with a negative outcome."""
    statement = (
        select(Retrieval.memory_id, func.count(), func.max(Retrieval.created_at))
        .where(Retrieval.memory_id.in_(memory_ids), Retrieval.outcome.is_distinct_from(NEGATIVE))
        .group_by(Retrieval.memory_id)
    )
    retrieved = {
        memory_id: Accesses(times, last_at) for memory_id, times, last_at in tx.execute(statement)
    }
    return {memory_id: retrieved.get(memory_id, _NEVER_ACCESSED) for memory_id in memory_ids}


def scopes_holding(tx: Tx, scope_ids: Collection[int], retrieval_ids: Collection[int]) -> list[int]:
    """List those of the scopes that have any of these retrievals, in the order to lock them in."""
    holding: set[int] = set()
    for batch in in_batches(set(retrieval_ids)):
        holding.update(tx.scalars(select(Retrieval.scope_id).where(Retrieval.id.in_(batch))))
    return sorted(holding.intersection(scope_ids))


def record_outcome(
    tx: Tx, scope_id: int, retrieval_ids: Collection[int], outcome: str, details: JsonObject | None
) -> int:
    """Set how these retrievals turned out, and return how many of them the scope has.

    A retrieval has one outcome, so sending it twice counts once. Callers hold the scope's lock.
    """
    now = tx.now()
    updated = 0
    for batch in in_batches(set(retrieval_ids)):
        retrievals = tx.scalars(
            select(Retrieval).where(Retrieval.scope_id == scope_id, Retrieval.id.in_(batch))
        ).all()
        for retrieval in retrievals:
            memory = tx.get(Memory, retrieval.memory_id) if retrieval.memory_id else None
            if memory and retrieval.outcome != outcome:
                # Undo the earlier outcome before applying the new one.
                apply_outcome(memory, retrieval.outcome, now, times=-1)
                apply_outcome(memory, outcome, now)
            retrieval.outcome = outcome
            retrieval.details = details
        updated += len(retrievals)
    return updated


def apply_outcome(memory: Memory, outcome: str | None, now: datetime, *, times: int = 1) -> None:
    """Move a memory's weight and confidence by an outcome. `times=-1` takes the outcome back."""
    if outcome == POSITIVE:
        memory.positives += times
        if memory.first_positive_at is None:
            memory.first_positive_at = now
        steps = times
    elif outcome == NEGATIVE:
        memory.negatives += times
        steps = -times
    else:
        return
    memory.weight = clamp(memory.weight + steps * WEIGHT_STEP)
    memory.confidence = clamp(memory.confidence + steps * _CONFIDENCE_STEP)
    # So that the scope counts as changed, and the next sleep looks at the memory again.
    memory.examined = min(memory.examined, SleepProgress.COMPARED)
    memory.revised_at = None


def clamp(share: float) -> float:
    """Keep a weight or a confidence between 0 and 1, to four decimal places."""
    return round(min(max(share, 0), 1), 4)
