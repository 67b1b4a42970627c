"""Delete memories, proposals and checkpoints, with the rows that point to them."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Row, Tx, in_batches
from teamlore.erasure import tombstones
from teamlore.graph.models import Mention, Relation
from teamlore.lessons.models import FixLesson, Use
from teamlore.memories import import_names
from teamlore.memories.models import Memory, MemoryVersion, SleepProgress
from teamlore.review.models import Proposal, Sighting
from teamlore.scopes.models import Scope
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


def select_where(
    tx: Tx,
    statement: Select[*tuple[Any, ...]],
    column: InstrumentedAttribute[Any],
    values: Iterable[object],
) -> list[sqlalchemy.Row[*tuple[Any, ...]]]:
    """Run a SELECT on the rows whose column has one of the values, however many there are."""
    rows: list[sqlalchemy.Row[*tuple[Any, ...]]] = []
    for batch in in_batches(values):
        rows += tx.execute(statement.where(column.in_(batch)))
    return rows


def delete_where(tx: Tx, column: InstrumentedAttribute[Any], values: Iterable[object]) -> int:
    """Delete the rows whose column has one of the values, and count them."""
    model = column.class_
    deleted = 0
    for batch in in_batches(values):
        deleted += tx.execute_and_count(delete(model).where(column.in_(batch)))
    return deleted


class Deleter:
    """Deletes rows of one scope, and notes the chunks that went with them."""

    def __init__(self, tx: Tx, scope_id: int) -> None:
        self._tx = tx
        self._scope_id = scope_id
        self.chunk_ids: list[int] = []

    def delete_memories(self, memories: Sequence[Memory]) -> None:
        """Delete memories, and leave tombstones. Delete the proposals that wrote them first."""
        tx = self._tx
        ids = [memory.id for memory in memories]
        self.unindex(Source.MEMORY, ids)
        for model in (Mention, Relation, Retrieval, Use, MemoryVersion):
            delete_where(tx, model.memory_id, ids)
        tombstones.add(tx, [memory.uuid for memory in memories])
        if memories:
            scope = tx.get_cached(Scope, self._scope_id)
            keys = [memory.key for memory in memories]
            tombstones.add(tx, import_names.of_purged_keys(tx, scope, keys))
        delete_where(tx, Memory.id, ids)

    def delete_proposals(self, proposals: Sequence[Proposal]) -> None:
        ids = [proposal.id for proposal in proposals]
        self.unindex(Source.CANDIDATE, ids)
        self.unindex(Source.REJECTED, ids)
        delete_where(self._tx, Sighting.proposal_id, ids)
        delete_where(self._tx, FixLesson.proposal_id, ids)
        delete_where(self._tx, Proposal.id, ids)

    def delete_checkpoints(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Delete checkpoints. Delete or detach the proposals that came from them first."""
        ids = [checkpoint.id for checkpoint in checkpoints]
        self.unindex(Source.CHECKPOINT, ids)
        # No purged session stands for these, so nothing else would keep an import from adding them.
        records = [each for each in checkpoints if each.source in (SNAPSHOT, CONTEXT_COMMIT)]
        tombstones.add(self._tx, [record.uuid for record in records])
        delete_where(self._tx, Checkpoint.id, ids)

    def forget_usage(self, memories: Sequence[Memory]) -> None:
        """Remove memories from the graph and the retrieval log, and have sleep examine them."""
        for model in (Mention, Relation, Retrieval):
            delete_where(self._tx, model.memory_id, [memory.id for memory in memories])
        for memory in memories:
            memory.examined = SleepProgress.NOT

    def unindex(self, source: Source, ids: Sequence[int]) -> None:
        if ids:
            self.chunk_ids += index.remove(self._tx, self._scope_id, source, *sorted(ids))
