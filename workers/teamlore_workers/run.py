"""What a job's handler is given."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

from teamlore.db.base import JsonObject
from teamlore.db.database import Database, Tx
from teamlore.jobs import leases
from teamlore.jobs.leases import Lease
from teamlore.providers.embedder import Embedder, shared_embedder
from teamlore.search.semantic import server_store
from teamlore.search.vectors.store import VectorStore


class Services:
    """What the jobs of one worker share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.settings = database.settings

    @property
    def embedder(self) -> Embedder:
        return shared_embedder(self.settings.embedding_model)

    @cached_property
    def vector_server(self) -> VectorStore | None:
        url = self.settings.qdrant_url
        return server_store(self.database, url) if url else None


class Run:
    """One attempt at a job. A handler reads, works with no transaction open, and then finishes."""

    def __init__(self, services: Services, lease: Lease) -> None:
        self.services = services
        self.lease = lease
        self.result: JsonObject = {}

    def read(self) -> contextlib.AbstractContextManager[Tx]:
        return self.services.database.read()

    @contextlib.contextmanager
    def finish(self) -> Iterator[Tx]:
        """The transaction for results. Raises `LeaseLost` if another worker took over."""
        with self.services.database.write() as tx:
            leases.succeed(tx, self.lease)
            yield tx
            if self.result:
                leases.record_result(tx, self.lease, self.result)
