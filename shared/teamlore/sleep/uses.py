"""Count how often memories were used: retrieved by a query, or told to an agent by a hook."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import case, func, select, union_all

from teamlore.common.lessons import Moment
from teamlore.db.database import Tx
from teamlore.lessons.models import WAS_NEEDED, Use
from teamlore.tiers import feedback
from teamlore.tiers.models import Retrieval

# A briefing lists a memory whatever the task is, so that shows little.
_WORTH_OF_A_LISTING = 0.02
_WORTH = case((Use.moment == Moment.START, _WORTH_OF_A_LISTING), else_=1.0)


class Uses(NamedTuple):
    # A retrieval counts as 1.
    times: float
    # Being listed in a briefing does not set this.
    last_at: datetime | None


def count(tx: Tx, memory_ids: Collection[int]) -> dict[int, Uses]:
    """Count the uses of each of these memories."""
    retrievals = feedback.count_accesses(tx, memory_ids)
    uses = {memory_id: Uses(*accesses) for memory_id, accesses in retrievals.items()}
    told = (
        select(Use.memory_id, func.sum(_WORTH), func.max(case((WAS_NEEDED, Use.at))))
        .where(Use.memory_id.in_(memory_ids))
        .group_by(Use.memory_id)
    )
    for memory_id, worth, told_at in tx.execute(told):
        assert memory_id is not None
        retrieved = uses[memory_id]
        times_of_use = [time for time in (retrieved.last_at, told_at) if time]
        uses[memory_id] = Uses(retrieved.times + float(worth), max(times_of_use, default=None))
    return uses


def most_of_any_memory(tx: Tx, scope_id: int) -> int:
    """Return the highest number of uses of any one memory in the scope, without listings."""
    every_use = union_all(
        select(Retrieval.memory_id).where(Retrieval.scope_id == scope_id),
        select(Use.memory_id).where(Use.scope_id == scope_id, WAS_NEEDED),
    ).subquery()
    per_memory = (
        select(func.count().label("uses"))
        .where(every_use.c.memory_id.is_not(None))
        .group_by(every_use.c.memory_id)
        .subquery()
    )
    return int(tx.scalar(select(func.max(per_memory.c.uses))) or 0)
