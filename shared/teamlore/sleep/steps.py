"""What the phases of a cycle have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select

from teamlore.db.database import Tx
from teamlore.jobs.kinds import Sleep
from teamlore.memories.models import Memory
from teamlore.providers.structured import StructuredPrompt
from teamlore.sleep.models import Change, ChangeKind, Cycle

AUTHOR = "sleep"
BATCH = 500


@dataclass(frozen=True)
class CycleStep:
    """One transaction of a cycle. If it writes, the scope is locked."""

    tx: Tx
    cycle: Cycle
    options: Sleep

    def next_memories(
        self, *conditions: ColumnElement[bool], most: int = BATCH
    ) -> Sequence[Memory]:
        """Those after the cursor, which moves past them."""
        found = select(Memory).filter_by(scope_id=self.cycle.scope_id).order_by(Memory.id)
        batch = self.tx.scalars(
            found.where(Memory.id > self.cycle.cursor, *conditions).limit(most)
        ).all()
        self.cycle.cursor = batch[-1].id if batch else self.cycle.cursor
        return batch

    def note(
        self,
        did: ChangeKind,
        reason: str,
        subject_id: int,
        other_id: int | None = None,
        version: int | None = None,
    ) -> None:
        self.cycle.count(did)
        about = {
            "cycle_id": self.cycle.id,
            "scope_id": self.cycle.scope_id,
            "created_at": self.tx.now(),
        }
        self.tx.add(
            Change(
                **about,
                did=did,
                reason=reason,
                subject_id=subject_id,
                other_id=other_id,
                version=version,
            )
        )


@dataclass(frozen=True)
class Ask:
    """A question for the model, prepared in one transaction and answered in a later one."""

    question: StructuredPrompt[Any]
    data: str
    # These say whether the phase has more to do.
    use: Callable[[CycleStep, Any], bool]
    without_model: Callable[[CycleStep], bool] | None = None


def is_pinned(memory: Memory) -> bool:
    """Someone undid what sleep had done to it, so sleep leaves it alone."""
    return bool(memory.details.pinned)
