"""What the phases of a cycle have in common: each works in small steps, which commit one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select

from teamlore.db.database import Tx
from teamlore.jobs.payloads import Sleep
from teamlore.memories import lineage
from teamlore.memories.models import Memory
from teamlore.memories.store import Wording
from teamlore.providers.structured import StructuredPrompt
from teamlore.review import proposals
from teamlore.review.models import Action
from teamlore.review.proposals import NO_ORIGIN, Origin
from teamlore.sleep.models import Change, ChangeKind, Cycle, CycleNotes

AUTHOR = "sleep"
DEFAULT_OPTIONS = Sleep()
_MEMORIES_PER_STEP = 500


@dataclass(frozen=True)
class CycleStep:
    """One transaction of a cycle. If it writes, the scope is locked."""

    tx: Tx
    cycle: Cycle
    options: Sleep

    @property
    def scope_id(self) -> int:
        return self.cycle.scope_id

    def notes_of_last_cycle(self) -> CycleNotes:
        finished = select(Cycle).filter_by(scope_id=self.scope_id, plan="sleep", phase=None)
        last_cycle = self.tx.scalar(finished.order_by(Cycle.id.desc()).limit(1))
        return last_cycle.notes if last_cycle else CycleNotes()

    def next_memories(
        self, *conditions: ColumnElement[bool], limit: int = _MEMORIES_PER_STEP
    ) -> Sequence[Memory]:
        """Read the matching memories that come after the cycle's cursor, and move it past them."""
        batch = self.tx.scalars(
            select(Memory)
            .where(Memory.scope_id == self.scope_id, Memory.id > self.cycle.cursor, *conditions)
            .order_by(Memory.id)
            .limit(limit)
        ).all()
        if batch:
            self.cycle.cursor = batch[-1].id
        return batch

    def record_change(
        self,
        kind: ChangeKind,
        reason: str,
        subject_id: int,
        *,
        other_id: int | None = None,
        version: int | None = None,
    ) -> None:
        """Count a change, and record it for the cycle's report and for undoing it."""
        self.cycle.add_to_count(kind)
        change = Change(
            cycle_id=self.cycle.id,
            scope_id=self.scope_id,
            kind=kind,
            reason=reason,
            subject_id=subject_id,
            other_id=other_id,
            version=version,
            created_at=self.tx.now(),
        )
        self.tx.add(change)

    def propose(
        self,
        memory: Memory,
        wording: Wording,
        reason: str,
        action: Action,
        sources: Sequence[Memory] = (),
        origin: Origin = NO_ORIGIN,
    ) -> None:
        """Propose a change that sleep may not make itself, and record that in the cycle.

        A change that has been proposed before is not proposed again, even if it was rejected.
        """
        if proposals.earlier_change(self.tx, memory, wording, action) is not None:
            return
        self.file_proposal(memory, wording, reason, action, sources, origin)
        first_source_id = sources[0].id if sources else None
        self.record_change(ChangeKind.PROPOSED, reason, memory.id, other_id=first_source_id)

    def file_proposal(
        self,
        memory: Memory,
        wording: Wording,
        reason: str,
        action: Action,
        sources: Sequence[Memory],
        origin: Origin,
    ) -> None:
        """Store a proposal, so that purging one of its sources purges it too."""
        proposal = proposals.propose_change(
            self.tx, memory, wording, AUTHOR, reason, action, origin
        )
        lineage.record(self.tx, proposal.uuid, [source.uuid for source in sources])


# A function that does one bounded piece of a phase, and returns whether the phase has more to do.
Work = Callable[[CycleStep], bool]


@dataclass(frozen=True)
class ModelRequest:
    """A question for the model. It is prepared in one transaction, and used in a later one."""

    question: StructuredPrompt[Any]
    data: str
    # Applies the model's answer, and returns whether the phase has more to do.
    use: Callable[[CycleStep, Any], bool]
    # The fallback by rule, if there is one, for when no model can be asked.
    without_model: Work | None = None


def is_pinned(memory: Memory) -> bool:
    """Say whether someone undid what sleep had done to the memory. Sleep then leaves it alone."""
    return bool(memory.details.pinned)
