"""One call of an operation: who makes it, its transaction and its scope."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.access import grants
from teamlore.access.principal import Capability, Principal
from teamlore.common.money import usd
from teamlore.common.scope_aliases import parse_aliases
from teamlore.common.scope_keys import normalise_key
from teamlore.db.database import Database, Tx
from teamlore.errors import Conflict, InvalidRequest, NotFound
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import Job, JobStatus
from teamlore.memories import store as memories
from teamlore.memories.models import Memory
from teamlore.scopes import tree
from teamlore.scopes.models import Scope, ScopeIds, ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore.search import rerank
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Source
from teamlore.search.query import Hit, Query
from teamlore.spend import budgets
from teamlore.spend.models import Batch
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.cache import Cache
from teamlore_gateway.metrics import Metrics

# Under the minute after which many MCP clients give up.
WAIT_SECONDS = 45


@dataclass(frozen=True)
class Backend:
    database: Database
    searcher: Searcher
    metrics: Metrics
    cache: Cache


class Call(contextlib.ExitStack):
    """Leaving the `with` block commits. An error rolls everything back."""

    def __init__(self, backend: Backend, principal: Principal, via: str, *, writes: bool) -> None:
        super().__init__()
        self.backend = backend
        self.settings = backend.database.settings
        self.aliases = parse_aliases(self.settings.scope_aliases)
        # A grant follows its repo to the new name.
        renamed = {self.aliases[grant] for grant in principal.scopes if grant in self.aliases}
        self.principal = replace(principal, scopes=principal.scopes | renamed)
        self._deadline = time.monotonic() + WAIT_SECONDS
        self.via = via
        self._writes = writes
        self._tx: Tx | None = None

    @property
    def tx(self) -> Tx:
        if self._tx is None:
            database = self.backend.database
            self._tx = self.enter_context(database.write() if self._writes else database.read())
        return self._tx

    def commit(self) -> None:
        """End the transaction before something slow. From here on, `tx` only reads."""
        self._tx, self._writes = None, False
        self.close()

    def discard(self) -> None:
        """Undo all that the call has written, and release its locks."""
        self.tx.rollback()

    def reopen(self) -> None:
        """Commit, and go on in a transaction that writes."""
        self.commit()
        self._writes = True

    def start_writing(self) -> None:
        """For an operation that only reads unless an argument asks for more."""
        self.principal.require(Capability.WRITE)
        self.reopen()

    def wait_for(self, job_id: str) -> Job:
        self.wait_until_idle(Job.id == job_id)
        return self.tx.get_one(Job, job_id)

    def wait_for_jobs(self, jobs: JobFilter) -> None:
        """Commit, and wait until none of these jobs is queued or running, or time is up."""
        self.wait_until_idle(*jobs.conditions())

    def wait_until_idle(self, *which: ColumnElement[bool]) -> None:
        """Commit, and wait until no such job is queued or running. A call has one time limit."""
        busy = select(exists().where(*which, Job.status.in_((JobStatus.QUEUED, JobStatus.RUNNING))))
        pause = 0.01
        self.commit()
        while self.tx.scalar(busy) and time.monotonic() < self._deadline:
            self.commit()
            time.sleep(pause)
            pause = min(pause * 1.5, 0.5)

    def search(
        self,
        scopes: Sequence[Scope | None],
        sources: Sequence[Source],
        query: str,
        *,
        limit: int,
        by_model: bool = False,
        **options: Any,
    ) -> list[Hit]:
        # Embedding the query may take a while.
        self.commit()
        scope_ids = [scope.id for scope in scopes if scope]
        asked = Query(scope_ids, sources, query, limit, author=self.principal.name, **options)
        if not by_model:
            return self.backend.searcher.search(asked)
        chat = rerank.reranker(self.backend.database, asked)
        hits = self.backend.searcher.search(replace(asked, limit=max(limit, rerank.CANDIDATES)))
        return rerank.reranked(chat, query, hits)[:limit]

    def scope_name(
        self, request: Scoped, scope_type: str | None = None, *, as_stored: bool = False
    ) -> ScopeName:
        """Every scope that a caller names passes through here, and so through its grants."""
        name = self._named(request, scope_type)
        if not as_stored and (alias := self.aliases.get(f"{name.type}:{name.key}")):
            name = replace(name, key=alias.partition(":")[2])
        grants.require_scope(self.principal, name)
        return name

    def _named(self, request: Scoped, scope_type: str | None) -> ScopeName:
        kind = ScopeType(scope_type or request.scope)
        if kind is ScopeType.SHARED:
            named = request.scope_key if request.scope == "shared" else None
            return ScopeName(kind, named) if named else tree.SHARED
        key = normalise_key(request.scope_key or "")
        if kind is ScopeType.LOCAL:
            return ScopeName(kind, key or "default", self.principal.name)
        if not key:
            raise InvalidRequest(
                "Give scopeKey, such as github.com/owner/repo. The gateway never looks at a path: "
                "only teamlore's own clients turn cwd or repoPath into a key.",
                code="scope_required",
            )
        return ScopeName(kind, key)

    def find_scope(self, request: Scoped, scope_type: str | None = None) -> Scope | None:
        return tree.find(self.tx, self.scope_name(request, scope_type))

    def writable_scope(self, request: Scoped) -> Scope:
        return tree.ensure(self.tx, self.scope_name(request))

    def scope_ids(self, request: Scoped) -> list[int]:
        """One, or none for a scope that holds nothing yet."""
        return [scope.id] if (scope := self.find_scope(request)) else []

    def scope_id(self, request: Scoped) -> int:
        """0, which no row matches, for a scope that holds nothing yet."""
        return next(iter(self.scope_ids(request)), 0)

    def memory(self, request: Scoped, key: str) -> Memory:
        """Locked, if the call writes."""
        for scope_id in self.scope_ids(request):
            if self._writes:
                memories.lock_scope(self.tx, scope_id)
            if found := memories.find(self.tx, scope_id, key):
                return found
        raise memories.unknown_memory(key)

    def find_session(self, request: Scoped, session_id: str) -> Session | None:
        scope = self.find_scope(request)
        return sessions.find(self.tx, scope.id, session_id) if scope else None

    def session(self, request: Scoped, session_id: str) -> Session:
        if found := self.find_session(request, session_id):
            return found
        raise sessions.unknown_session(session_id)

    def open_batch(self, batch_id: str | None) -> str | None:
        if batch_id and self.batch(batch_id).cancelled_at:
            raise Conflict(f"Batch {batch_id} is cancelled.", code="batch_cancelled")
        return batch_id

    def batch(self, batch_id: str) -> Batch:
        if batch := self.tx.scalar(self.visible_batches().filter_by(id=batch_id)):
            return batch
        raise NotFound(f"There is no batch {batch_id!r}.", code="batch_not_found")

    def reach_of(self, request: Scoped) -> ScopeIds:
        """Return the scope that the request names or, if it names none, all within reach."""
        return self.scope_ids(request) if request.names_a_scope else self.reach

    def in_reach(
        self, scope_id: InstrumentedAttribute[int], request: Scoped
    ) -> ColumnElement[bool]:
        """For look-ups by id: the named scope, or with none named, any that the caller may see."""
        if request.names_a_scope:
            scope = self.find_scope(request)
            return scope_id.in_([scope.id] if scope else [])
        return scope_id.in_(self.reach)

    @property
    def reach(self) -> Select[int]:
        """The ids of all scopes that the caller may see."""
        return grants.reachable_scope_ids(self.principal)

    def visible_batches(self) -> Select[Batch]:
        """A batch can span repos, so a token for some of them sees only its holder's own."""
        if self.principal.has_every_scope:
            return select(Batch)
        return select(Batch).filter_by(created_by=self.principal.name)

    def spent(self, limit: str) -> float:
        """This period's spend: the team's, or that of the scopes that the caller reaches."""
        now, limits = self.tx.now(), [limit]
        if not self.principal.has_every_scope and not limit.startswith("scope:"):
            period = limit.rpartition(":")[2]
            limits = [budgets.scope_limit(each, period) for each in self.tx.scalars(self.reach)]
        return usd(budgets.used(self.tx, *(budgets.period_counter(each, now) for each in limits)))
