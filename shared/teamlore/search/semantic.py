"""Find chunks by meaning. Whatever goes wrong here, keyword search goes on."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import select

from teamlore.db.database import Database
from teamlore.db.identity import store_id
from teamlore.errors import Unavailable, first_line
from teamlore.providers.vectors import Vector
from teamlore.scopes import epochs
from teamlore.search.catalog import Catalog
from teamlore.search.embedder import Embedder
from teamlore.search.embeddings import Progress
from teamlore.search.models import Chunk
from teamlore.search.query import Query
from teamlore.search.signals import Mask
from teamlore.search.vectors.mirror import Mirror
from teamlore.search.vectors.store import VectorStore, collection_name
from teamlore.spend.budgets import Payer

if TYPE_CHECKING:
    from teamlore.search.vectors.server import ServerStore

# The nearest vector always exists, however unrelated. Below this it is not worth showing.
LEAST_SIMILARITY = 0.2


@dataclass(frozen=True)
class Neighbours:
    # By chunk id, best first.
    similarities: dict[int, float]
    is_cut_off: bool
    embedded_through: Progress

    @property
    def has_more(self) -> bool:
        return self.is_cut_off and min(self.similarities.values()) >= LEAST_SIMILARITY


def server_store(database: Database, model: str | None = None) -> "ServerStore":
    # qdrant-client takes seconds to import.
    from teamlore.search.vectors.server import ServerStore, connect

    return ServerStore(connect(database.settings), _collection(database, model))


class SemanticIndex:
    """Its methods raise `Unavailable`, and no other error."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._embedder = Embedder(database)
        self.model = self._embedder.model
        self._opening = threading.Lock()
        self._server: VectorStore | None = None
        self._mirror: Mirror | None = None
        # Why the last search had no vectors.
        self.problem: str | None = None

    def embed(self, text: str, scope_id: int, author: str | None) -> Vector:
        with self._noting_problems():
            return self._embedder.embed_query(text, Payer("search", scope_id, author=author))

    def nearest(
        self,
        vector: Vector,
        query: Query,
        catalog: Catalog,
        allowed: Mask,
        progress: Progress,
        limit: int,
    ) -> Neighbours:
        among = None if allowed[:-1].all() else catalog.chunk_ids[allowed[catalog.item_of]].tolist()
        with self._noting_problems():
            store = self._current_store(query, progress)
            while True:
                found = store.nearest(vector, query.scope_ids, query.sources, limit, among)
                if not (removed := self._removed(catalog, found)):
                    break
                # Points of replaced text are dropped when met, and cannot crowd out the living.
                store.delete(removed)
        self.problem = None
        return Neighbours(found, len(found) == limit, progress)

    def forget_before(self, epoch: int) -> None:
        if self._mirror:
            self._mirror.forget_before(epoch)

    def close(self) -> None:
        if opened := self._mirror or self._server:
            opened.close()

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Edge and onnxruntime raise no narrower type.
            self.problem = error.message if isinstance(error, Unavailable) else first_line(error)
            raise Unavailable(self.problem, code="vectors_unavailable") from error

    def _removed(self, catalog: Catalog, found: dict[int, float]) -> set[int]:
        chunk_ids = np.fromiter(found, np.int64)
        if not (unknown := chunk_ids[~catalog.positions(chunk_ids)[1]].tolist()):
            return set()
        # They may also be newer than the catalog.
        with self._database.read() as tx:
            return set(unknown) - set(tx.scalars(select(Chunk.id).where(Chunk.id.in_(unknown))))

    def _current_store(self, query: Query, progress: Progress) -> VectorStore:
        settings = self._database.settings
        with self._opening:
            if settings.qdrant_url:
                self._server = self._server or server_store(self._database)
                return self._server
            if self._mirror is None:
                root = settings.home / "vectors" / _collection(self._database)
                with self._database.read() as tx:
                    self._mirror = Mirror(root, self.model, epochs.of_store(tx))
        # Only what is searched is copied, so a prompt's look at the memories waits for no turns.
        if not self._mirror.is_at({k: v for k, v in progress.items() if k[1] in query.sources}):
            with self._database.read() as tx:
                self._mirror.catch_up(tx, query.scope_ids, query.sources)
        return self._mirror.store


def _collection(database: Database, model: str | None = None) -> str:
    with database.read() as tx:
        return collection_name(store_id(tx), model or database.settings.embedding_model)
