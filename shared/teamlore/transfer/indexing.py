"""Make imported rows searchable."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from teamlore.blame import store as line_digests
from teamlore.blame.models import LineEdit
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure.documents import SearchableRow, documents_of
from teamlore.evidence.models import Event, Session
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import Lane
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.search import index
from teamlore.search.index import Document

_MODELS_BY_TABLE: dict[str, Any] = {
    model.__tablename__: model for model in (Event, Checkpoint, Memory, Proposal)
}


def index_rows(tx: Tx, table: str, row_ids: Sequence[int]) -> None:
    """Add these rows to the search index. A table that search does not cover is skipped."""
    if table == LineEdit.__tablename__:
        line_digests.index(tx, tx.scalars(select(LineEdit).where(LineEdit.id.in_(row_ids))).all())
    model = _MODELS_BY_TABLE.get(table)
    if model is None:
        return
    rows = tx.scalars(select(model).where(model.id.in_(row_ids)).order_by(model.id)).all()
    by_scope_and_source: defaultdict[tuple[int, int], list[Document]] = defaultdict(list)
    for row in rows:
        scope_id = _scope_id(tx, row)
        for document in documents_of(row):
            by_scope_and_source[scope_id, document.source].append(document)
    # Sorted, so that two imports lock the scopes in one order.
    for (scope_id, _), documents in sorted(by_scope_and_source.items()):
        index.add(tx, scope_id, documents, JobOptions(lane=Lane.BULK))


def is_searched(table: str) -> bool:
    return table in _MODELS_BY_TABLE or table == LineEdit.__tablename__


def _scope_id(tx: Tx, row: SearchableRow) -> int:
    if isinstance(row, Event):
        return tx.get_one(Session, row.session_id).scope_id
    return row.scope_id
