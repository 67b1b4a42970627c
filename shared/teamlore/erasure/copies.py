"""Delete the vectors and the other copies of erased text, once an erasure has committed."""

import contextlib
from collections.abc import Collection

from sqlalchemy import select

from teamlore.db.database import Database, in_batches
from teamlore.erasure import vectors
from teamlore.errors import Unavailable
from teamlore.scopes import epochs
from teamlore.search.models import EmbeddingProgress
from teamlore.search.semantic import SemanticIndex, server_store
from teamlore.search.vectors.mirror import empty_idle_folders


def drop(
    database: Database, semantic: SemanticIndex | None, chunk_ids: Collection[int]
) -> list[str]:
    """Erase the vectors, and the copies in SQLite's log. Return warnings about what is left."""
    vectors.delete_unused(database)
    drop_local_vectors(database, semantic)
    has_reached_qdrant = _drop_server_points(database, chunk_ids)
    database.truncate_wal()
    if has_reached_qdrant:
        return []
    return ["Qdrant is unreachable. A worker deletes the vectors there when it is back."]


def drop_local_vectors(database: Database, semantic: SemanticIndex | None) -> None:
    """Empty this machine's vector folders, which then refill from SQL.

    Deleting single points would not do, because Qdrant Edge only marks them as deleted.
    """
    with database.read() as tx:
        epoch = epochs.of_store(tx)
    if semantic:
        semantic.forget_before(epoch)
    empty_idle_folders(database.settings.home / "vectors", epoch)


def _drop_server_points(database: Database, chunk_ids: Collection[int]) -> bool:
    """Delete these chunks' vectors from the Qdrant server, if there is one.

    Return False if the server is unreachable. The workers' next sweep then deletes them.
    """
    if not database.settings.qdrant_url or not chunk_ids:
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
