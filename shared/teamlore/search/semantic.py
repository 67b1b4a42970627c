"""Rank chunks by meaning. Whatever goes wrong here, keyword search goes on."""

import threading
from collections.abc import Collection, Sequence

from sqlalchemy import select

from teamlore.db.database import Database
from teamlore.db.identity import store_id
from teamlore.errors import Unavailable, first_line
from teamlore.providers.embedding import Embedder
from teamlore.search import embeddings
from teamlore.search.models import Chunk, Source
from teamlore.search.vectors.mirror import Mirror
from teamlore.search.vectors.store import VectorStore, collection_name
from teamlore.spend.budgets import Payer


def server_store(database: Database) -> VectorStore:
    # qdrant-client takes seconds to import.
    from teamlore.search.vectors.server import ServerStore, connect

    return ServerStore(connect(database.settings), _collection(database))


class SemanticIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._embedder = Embedder(database)
        self._opening = threading.Lock()
        self._server: VectorStore | None = None
        self._mirror: Mirror | None = None
        # Why the last search had no vectors.
        self.problem: str | None = None

    def best_chunks(
        self,
        scope_ids: Sequence[int],
        sources: Collection[Source],
        query: str,
        limit: int,
        author: str | None,
    ) -> dict[int, float]:
        """Similarities by chunk id, best first. Raises `Unavailable`."""
        try:
            found = self._search(scope_ids, sources, query, limit, author)
        except Exception as error:  # Edge and onnxruntime raise no narrower type.
            self.problem = error.message if isinstance(error, Unavailable) else first_line(error)
            raise Unavailable(self.problem, code="vectors_unavailable") from error
        self.problem = None
        return found

    def close(self) -> None:
        if opened := self._mirror or self._server:
            opened.close()

    def _search(
        self,
        scope_ids: Sequence[int],
        sources: Collection[Source],
        query: str,
        limit: int,
        author: str | None,
    ) -> dict[int, float]:
        with self._database.read() as tx:
            if not embeddings.progress(tx, self._embedder.model, scope_ids):
                return {}
        vector = self._embedder.embed_query(query, Payer("search", scope_ids[0], author=author))
        store = self._current_store(scope_ids)
        while True:
            found = store.nearest(vector, scope_ids, sources, limit)
            with self._database.read() as tx:
                current = set(tx.scalars(select(Chunk.id).where(Chunk.id.in_(found))))
            if len(current) == len(found):
                return found
            # Points of replaced text are dropped when met, and cannot crowd out the living.
            store.delete(found.keys() - current)

    def _current_store(self, scope_ids: Sequence[int]) -> VectorStore:
        settings = self._database.settings
        with self._opening:
            if settings.qdrant_url:
                self._server = self._server or server_store(self._database)
                return self._server
            if self._mirror is None:
                root = settings.home / "vectors" / _collection(self._database)
                self._mirror = Mirror(root, self._embedder.model)
        with self._database.read() as tx:
            self._mirror.catch_up(tx, scope_ids)
        return self._mirror.store


def _collection(database: Database) -> str:
    with database.read() as tx:
        return collection_name(store_id(tx), database.settings.embedding_model)
