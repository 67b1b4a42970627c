"""Merge similar entities on request, in a cycle of its own, so that it can be undone."""

from teamlore.db.database import Tx
from teamlore.graph import merging
from teamlore.ids import new_id
from teamlore.jobs.payloads import Sleep
from teamlore.sleep import phases, upkeep
from teamlore.sleep.models import Cycle
from teamlore.sleep.steps import CycleStep


def merge(tx: Tx, scope_id: int, threshold: float, limit: int) -> Cycle | None:
    """Return the cycle, or None if nothing was merged. Callers hold the scope's lock."""
    merges = merging.merge_similar(tx, scope_id, threshold, limit)
    if not merges:
        return None

    def record_all(step: CycleStep) -> bool:
        upkeep.record_merges(step, merges)
        return False

    cycle = phases.open_cycle(tx, scope_id, new_id(), "merge_entities")
    phases.take_step(CycleStep(tx, cycle, Sleep()), record_all)
    return cycle
