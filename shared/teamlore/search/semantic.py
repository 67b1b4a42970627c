"""Find chunks by meaning. A failure here does not stop keyword search."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import select

from teamlore.db.database import Database
from teamlore.db.identity import store_id
from teamlore.errors import Unavailable, first_line
from teamlore.providers.vectors import Vector
from teamlore.scopes import epochs
from teamlore.search.arrays import Mask
from teamlore.search.catalog import Catalog
from teamlore.search.embedder import Embedder
from teamlore.search.embeddings import Progress
from teamlore.search.local_embedder import shared_embedder
from teamlore.search.models import Chunk, EmbeddingProgress, Source
from teamlore.search.query import Query
from teamlore.search.vectors.mirror import Mirror
from teamlore.search.vectors.store import VectorStore, collection_name
from teamlore.spend.budgets import Payer

if TYPE_CHECKING:
    from teamlore.search.vectors.server import ServerStore

# The nearest vector always exists, however unrelated. Below this it is not worth showing.
MIN_SIMILARITY = 0.2


@dataclass(frozen=True)
class Neighbours:
    """The chunks that are nearest to a query."""

    # Cosine similarities by chunk id, best first.
    similarities: dict[int, float]
    # Whether as many were found as were asked for.
    is_cut_off: bool
    embedded_through: Progress

    @property
    def has_more(self) -> bool:
        """Whether asking for more could find any that are worth showing."""
        return self.is_cut_off and min(self.similarities.values()) >= MIN_SIMILARITY


def server_store(database: Database, model: str | None = None) -> "ServerStore":
    """Connect to the Qdrant server's collection for a model, by default the one that is set."""
    # qdrant-client takes seconds to import.
    from teamlore.search.vectors.server import ServerStore, connect

    return ServerStore(connect(database.settings), _collection(database, model))


class SemanticIndex:
    """A gateway's vector search. Every failure in a search is raised as `Unavailable`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._embedder = Embedder(database)
        self.model = self._embedder.model
        self.is_paid = self._embedder.is_paid
        self._open_lock = threading.Lock()
        # One of these is opened by the first search: a Qdrant server, or else a local folder.
        self._server: VectorStore | None = None
        self._mirror: Mirror | None = None
        # Why the last search had no vectors.
        self.problem: str | None = None

    def warm_up(self) -> None:
        """Start loading a local model if memories have vectors. A hook cannot wait for a load."""
        if self.is_paid:
            return
        of_memories = select(EmbeddingProgress).filter_by(model=self.model, source=Source.MEMORY)
        with self._database.read() as tx:
            has_vectors = tx.scalar(select(of_memories.exists()))
        if has_vectors:
            shared_embedder(self.model).start_loading()

    def embed(self, text: str, scope_id: int, author: str | None) -> Vector:
        with self._errors_as_unavailable():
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
        """Find the `limit` nearest chunks of the allowed items."""
        # The chunk ids to search among, or None if every item is allowed.
        among = None
        if not allowed[: catalog.item_count].all():
            among = catalog.chunk_ids[catalog.chunks_of(allowed)].tolist()
        with self._errors_as_unavailable():
            store = self._current_store(query, progress)
            while True:
                similarities = store.nearest(vector, query.scope_ids, query.sources, limit, among)
                removed_ids = self._removed_chunk_ids(catalog, similarities.keys())
                if not removed_ids:
                    break
                # Delete the points of removed chunks and search again, since they took up places.
                store.delete(removed_ids)
        self.problem = None
        is_cut_off = len(similarities) == limit
        return Neighbours(similarities, is_cut_off, progress)

    def forget_before(self, epoch: int) -> None:
        """Empty the local folder if it is from another `epoch`, which is the count of erasures."""
        if self._mirror:
            self._mirror.forget_before(epoch)

    def close(self) -> None:
        if self._mirror:
            self._mirror.close()
        if self._server:
            self._server.close()

    @contextlib.contextmanager
    def _errors_as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Edge and onnxruntime raise no narrower type.
            self.problem = error.message if isinstance(error, Unavailable) else first_line(error)
            raise Unavailable(self.problem, code="vectors_unavailable") from error

    def _removed_chunk_ids(self, catalog: Catalog, point_ids: Iterable[int]) -> set[int]:
        chunk_ids = np.fromiter(point_ids, np.int64)
        _, is_known = catalog.locate(chunk_ids)
        unknown_ids = chunk_ids[~is_known].tolist()
        if not unknown_ids:
            return set()
        # An id that the catalog lacks may be new and not removed, so check in SQL.
        with self._database.read() as tx:
            stored_ids = tx.scalars(select(Chunk.id).where(Chunk.id.in_(unknown_ids)))
            return set(unknown_ids) - set(stored_ids)

    def _current_store(self, query: Query, progress: Progress) -> VectorStore:
        """Return the store to search. A local folder is first brought up to date."""
        if self._database.settings.qdrant_url:
            return self._open_server()
        mirror = self._open_mirror()
        # Copy only the sources being searched, so a search of memories does not wait for turns.
        searched = {
            stream: through
            for stream, through in progress.items()
            if stream.source in query.sources
        }
        if not mirror.is_at(searched):
            with self._database.read() as tx:
                mirror.catch_up(tx, query.scope_ids, query.sources)
        return mirror.store

    def _open_server(self) -> VectorStore:
        with self._open_lock:
            if self._server is None:
                self._server = server_store(self._database)
            return self._server

    def _open_mirror(self) -> Mirror:
        with self._open_lock:
            if self._mirror is None:
                root = self._database.settings.home / "vectors" / _collection(self._database)
                with self._database.read() as tx:
                    self._mirror = Mirror(root, self.model, epochs.of_store(tx))
            return self._mirror


def _collection(database: Database, model: str | None = None) -> str:
    with database.read() as tx:
        return collection_name(store_id(tx), model or database.settings.embedding_model)
