"""What a job's handler is given."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Database, Tx
from teamlore.db.prepared import frequent_read
from teamlore.jobs import leases
from teamlore.jobs.leases import Lease
from teamlore.providers.chat import Chat
from teamlore.search.embedder import Embedder
from teamlore.search.semantic import server_store
from teamlore.search.vectors.store import VectorStore
from teamlore.settings import ModelRole
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import allows_codex_exec, chat_model, codex_model

# PostgreSQL's pool has 12 connections. Jobs that wait for a lock must leave the heartbeat one.
MAX_WRITING_JOBS = 8


class Services:
    """What the jobs of one worker share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.settings = database.settings
        self._turns_to_write = threading.Semaphore(MAX_WRITING_JOBS)

    @contextlib.contextmanager
    def write(self) -> Iterator[Tx]:
        """Open a job's write transaction, once fewer than `MAX_WRITING_JOBS` are open."""
        with self._turns_to_write, self.database.write() as tx:
            yield tx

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
        # What the handler sets inside `finish` is stored with the job.
        self.result: JsonObject = {}

    def payer(self, author: str | None = None) -> Payer:
        """Return the `Payer` that charges a provider call to this job."""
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

    def chat(
        self,
        role: ModelRole,
        author: str,
        most_tokens: int | None = None,
        *,
        by_codex: bool = False,
    ) -> Chat | None:
        """Return the role's model, on this job's account, or None if rules do that work.

        `by_codex` chooses `agent/codex` instead, if the operator still allows that.
        """
        settings = self.services.settings
        model = chat_model(settings, role)
        if by_codex and allows_codex_exec(settings):
            model = codex_model(settings, role)
        if model is None:
            return None
        payer = replace(self.payer(author), most_tokens=most_tokens)
        return Chat(self.services.database, payer, model)

    def read(self) -> contextlib.AbstractContextManager[Tx]:
        return frequent_read(self.services.database)

    @contextlib.contextmanager
    def step(self) -> Iterator[Tx]:
        """Open a transaction for partial results. Raises `LeaseLost` as `finish` does."""
        with self.services.write() as tx:
            leases.hold(tx, self.lease)
            yield tx

    @contextlib.contextmanager
    def finish(self) -> Iterator[Tx]:
        """Open the transaction that ends the job. Raises `LeaseLost` if another worker has it."""
        with self.services.write() as tx:
            leases.succeed(tx, self.lease)
            yield tx
            if self.result:
                leases.record_result(tx, self.lease, self.result)
