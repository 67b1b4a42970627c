"""Make imported rows searchable."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select

from teamlore.checkpoints import store as checkpoints
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, Session
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import Lane
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.review import proposals
from teamlore.review.models import Proposal
from teamlore.search import index
from teamlore.search.index import Document

_SEARCHED: dict[str, Any] = {
    model.__tablename__: model for model in (Event, Checkpoint, Memory, Proposal)
}


def index_rows(tx: Tx, table: str, rows: Sequence[dict[str, Any]]) -> None:
    if model := _SEARCHED.get(table):
        stored = select(model).where(model.id.in_([row["id"] for row in rows])).order_by(model.id)
        by_scope: defaultdict[tuple[int, int], list[Document]] = defaultdict(list)
        for row in tx.scalars(stored).all():
            owner = tx.get_one(Session, row.session_id) if model is Event else row
            for document in _documents(row):
                by_scope[owner.scope_id, document.source].append(document)
        for (scope_id, _), documents in sorted(by_scope.items()):
            index.add(tx, scope_id, documents, JobOptions(lane=Lane.BULK))


def _documents(row: object) -> Iterator[Document]:
    if isinstance(row, Event) and row.salt:
        yield sessions.document(vars(row))
    elif isinstance(row, Checkpoint):
        yield from checkpoints.documents(row)
    elif isinstance(row, Memory) and row.status == ACTIVE and row.role != MemoryRole.REFLECTION:
        yield from memories.documents(row)
    elif isinstance(row, Proposal):
        yield from proposals.documents(row)
