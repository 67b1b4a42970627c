"""Retire the derived lessons whose files are all gone, as a client's checkout shows."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from teamlore.db.database import Tx
from teamlore.ids import new_id
from teamlore.jobs.payloads import Sleep
from teamlore.memories import store as memories
from teamlore.memories.models import COLD, Memory, Trust
from teamlore.review import said_times
from teamlore.sleep import phases
from teamlore.sleep.models import ChangeKind, Cycle
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned
from teamlore.tiers import warm

_REASON = "All of its files are gone"


class Retirement(NamedTuple):
    keys: list[str]
    # Undoing this cycle brings them back. None if nothing was retired.
    cycle: Cycle | None


def retire(tx: Tx, scope_id: int, gone_since_by_key: Mapping[str, datetime]) -> Retirement:
    """Move those of these lessons that sleep may retire to the cold tier, in a cycle of its own."""
    memories.lock_scope(tx, scope_id)
    lessons = []
    for key, gone_since in gone_since_by_key.items():
        memory = memories.find(tx, scope_id, key)
        if memory and _may_retire(tx, memory, gone_since):
            lessons.append(memory)
    if not lessons:
        return Retirement([], cycle=None)

    def evict_all(step: CycleStep) -> bool:
        for lesson in lessons:
            _evict(step, lesson)
        return False

    cycle = phases.open_cycle(tx, scope_id, new_id(), "retire")
    phases.take_step(CycleStep(tx, cycle, Sleep()), evict_all)
    return Retirement([lesson.key for lesson in lessons], cycle)


def _may_retire(tx: Tx, memory: Memory, gone_since: datetime) -> bool:
    if not _files_of(memory) or memory.trust != Trust.DERIVED:
        return False
    if not warm.is_warm(memory, tx.now()) or is_pinned(memory):
        return False
    # A lesson that was said later is about the removal, or about a file that has come back.
    return said_times.of_memory(tx, memory) < gone_since


def _evict(step: CycleStep, lesson: Memory) -> None:
    reason = f"{_REASON}: {', '.join(_files_of(lesson))}."
    memories.deactivate(step.tx, lesson, status=COLD, author=AUTHOR, reason=reason)
    step.record_change(ChangeKind.EVICTED, f"{_REASON}.", lesson.id, version=lesson.version)


def _files_of(memory: Memory) -> list[str]:
    return memory.details.lesson.files if memory.details.lesson else []
