"""Detect changes to a scope's search index."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.db.identity import store_id
from teamlore.search.models import EmbeddingProgress, IndexTotals


class IndexState(NamedTuple):
    """A version stamp. It changes on any write to the scope, and when new vectors are stored."""

    store_id: str
    revision: int | None
    embedding_progress: int


def index_state(tx: Tx, scope_id: int) -> IndexState:
    revision = tx.scalar(select(IndexTotals.revision).filter_by(scope_id=scope_id))
    progress = tx.scalar(
        select(func.sum(EmbeddingProgress.through_chunk_id)).filter_by(scope_id=scope_id)
    )
    return IndexState(store_id(tx), revision, int(progress or 0))


def last_changed_at(tx: Tx, scope_id: int) -> datetime | None:
    return tx.scalar(select(IndexTotals.changed_at).filter_by(scope_id=scope_id))
