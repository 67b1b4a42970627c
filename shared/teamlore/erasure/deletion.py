"""Delete memories, proposals and checkpoints, with the rows that point to them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Row, Tx, in_batches
from teamlore.erasure import tombstones
from teamlore.graph.models import Mention, Relation
from teamlore.lessons.models import FixLesson, Use
from teamlore.memories.models import Memory, MemoryVersion, SleepProgress
from teamlore.review.models import Proposal, Sighting
from teamlore.search import index
from teamlore.search.models import Source
from teamlore.tiers.models import Retrieval


def rows_where(
    tx: Tx, model: type[Row], column: InstrumentedAttribute[Any], values: Iterable[object]
) -> list[Row]:
    """Load the rows whose column has one of the values, however many values there are."""
    rows: list[Row] = []
    for batch in in_batches(values):
        rows += tx.scalars(select(model).where(column.in_(batch)))
    return rows


def delete_where(tx: Tx, column: InstrumentedAttribute[Any], values: Iterable[object]) -> int:
    """Delete the rows whose column has one of the values, and count them."""
    model = column.class_
    deleted = 0
    for batch in in_batches(values):
        deleted += tx.execute_and_count(delete(model).where(column.in_(batch)))
    return deleted


class Deleter:
    """Deletes rows of one scope, and keeps a tally.

    Each `delete_` method returns the UUIDs of the deleted rows, so that a purge can find what
    was derived from them.
    """

    def __init__(self, tx: Tx, scope_id: int) -> None:
        self._tx = tx
        self._scope_id = scope_id
        self.counts: Counter[str] = Counter()
        self.chunk_ids: list[int] = []

    def delete_memory(self, memory: Memory) -> list[str]:
        """Delete a memory, its versions and the proposals that wrote them. Leave a tombstone."""
        tx = self._tx
        uuids = self.delete_proposals(rows_where(tx, Proposal, Proposal.memory_id, [memory.id]))
        self.unindex(Source.MEMORY, [memory.id])
        self.forget_usage(memory)
        tx.execute(delete(Use).filter_by(memory_id=memory.id))
        tx.execute(delete(MemoryVersion).filter_by(memory_id=memory.id))
        tombstones.add(tx, [memory.uuid])
        self.counts["memories"] += delete_where(tx, Memory.id, [memory.id])
        return [*uuids, memory.uuid]

    def delete_proposals(self, proposals: Sequence[Proposal]) -> list[str]:
        ids = [proposal.id for proposal in proposals]
        self.unindex(Source.CANDIDATE, ids)
        self.unindex(Source.REJECTED, ids)
        delete_where(self._tx, Sighting.proposal_id, ids)
        delete_where(self._tx, FixLesson.proposal_id, ids)
        self.counts["proposals"] += delete_where(self._tx, Proposal.id, ids)
        return [proposal.uuid for proposal in proposals]

    def delete_checkpoints(self, checkpoints: Sequence[Checkpoint]) -> list[str]:
        """Delete checkpoints, and the proposals that came from them."""
        ids = [checkpoint.id for checkpoint in checkpoints]
        uuids = self.delete_proposals(rows_where(self._tx, Proposal, Proposal.checkpoint_id, ids))
        self.unindex(Source.CHECKPOINT, ids)
        # No purged session stands for these, so nothing else would keep an import from adding them.
        records = [each for each in checkpoints if each.source in (SNAPSHOT, CONTEXT_COMMIT)]
        tombstones.add(self._tx, [record.uuid for record in records])
        self.counts["checkpoints"] += delete_where(self._tx, Checkpoint.id, ids)
        return uuids + [checkpoint.uuid for checkpoint in checkpoints]

    def forget_usage(self, memory: Memory) -> None:
        """Remove a memory from the graph and the retrieval log, and have sleep examine it again."""
        for model in (Mention, Relation, Retrieval):
            self._tx.execute_and_count(delete(model).filter_by(memory_id=memory.id))
        memory.examined = SleepProgress.NOT

    def unindex(self, source: Source, ids: Sequence[int]) -> None:
        if ids:
            self.chunk_ids += index.remove(self._tx, self._scope_id, source, *ids)
