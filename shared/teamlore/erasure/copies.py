"""After an erasure has committed: drop the copies that no transaction reaches."""

import contextlib
from collections.abc import Collection

from sqlalchemy import select

from teamlore.db.database import Database, in_batches
from teamlore.errors import Unavailable
from teamlore.scopes import epochs
from teamlore.search.models import EmbeddingProgress
from teamlore.search.semantic import SemanticIndex, server_store
from teamlore.search.vectors.mirror import empty_idle_folders


def drop_local_vectors(database: Database, semantic: SemanticIndex | None) -> None:
    """Edge only marks a point as deleted, so a folder is emptied, and refills from SQL."""
    with database.read() as tx:
        epoch = epochs.of_store(tx)
    if semantic:
        semantic.forget_before(epoch)
    empty_idle_folders(database.settings.home / "vectors", epoch)


def drop_server_points(database: Database, chunk_ids: Collection[int]) -> bool:
    """False if Qdrant is away. The workers' next sweep then does it."""
    if not (database.settings.qdrant_url and chunk_ids):
        return True
    with database.read() as tx:
        models = tx.scalars(select(EmbeddingProgress.model).distinct()).all()
    try:
        for model in models:
            with contextlib.closing(server_store(database, model)) as store:
                for batch in in_batches(chunk_ids):
                    store.delete(batch)
    except Unavailable:
        return False
    return True
