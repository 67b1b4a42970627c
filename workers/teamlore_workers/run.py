"""What a job's handler is given."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Database, Tx
from teamlore.jobs import leases
from teamlore.jobs.leases import Lease
from teamlore.providers.chat import Chat
from teamlore.search.embedder import Embedder
from teamlore.search.semantic import server_store
from teamlore.search.vectors.store import VectorStore
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import ChatKind, chat_model


class Services:
    """What the jobs of one worker share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.settings = database.settings

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.database)

    @cached_property
    def vector_server(self) -> VectorStore | None:
        return server_store(self.database) if self.settings.qdrant_url else None


class Run:
    """One attempt at a job. A handler reads, works with no transaction open, and then finishes."""

    def __init__(self, services: Services, lease: Lease) -> None:
        self.services = services
        self.lease = lease
        self.result: JsonObject = {}

    def payer(self, author: str | None = None) -> Payer:
        lease = self.lease
        return Payer(
            kind=lease.kind,
            scope_id=lease.scope_id,
            lane=lease.lane,
            batch_id=lease.batch_id,
            session_id=lease.session_id,
            job_id=lease.job_id,
            fence=lease.fence,
            author=author,
        )

    def chat(self, kind: ChatKind, author: str, most_tokens: int | None = None) -> Chat | None:
        """None if this kind of job is done by rules."""
        model = chat_model(self.services.settings, kind)
        payer = replace(self.payer(author), most_tokens=most_tokens)
        return Chat(self.services.database, payer, model) if model else None

    def read(self) -> contextlib.AbstractContextManager[Tx]:
        return self.services.database.read()

    @contextlib.contextmanager
    def step(self) -> Iterator[Tx]:
        """A transaction for part of the results, behind the same fence."""
        with self.services.database.write() as tx:
            leases.hold(tx, self.lease)
            yield tx

    @contextlib.contextmanager
    def finish(self) -> Iterator[Tx]:
        """The transaction for results. Raises `LeaseLost` if another worker took over."""
        with self.services.database.write() as tx:
            leases.succeed(tx, self.lease)
            yield tx
            if self.result:
                leases.record_result(tx, self.lease, self.result)
