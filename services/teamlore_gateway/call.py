"""One call of an operation: who makes it, its transaction and its scope."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo

from sqlalchemy import Select

from teamlore.access import grants
from teamlore.access.principal import Capability, Principal
from teamlore.common.scope_aliases import parse_aliases
from teamlore.db.database import Database, Tx
from teamlore.errors import Conflict
from teamlore.evidence import sessions
from teamlore.evidence.models import FEED_SESSIONS, Session
from teamlore.jobs.filters import JobFilter, newest_busy_id
from teamlore.jobs.models import Job
from teamlore.memories import store as memories
from teamlore.memories.models import Memory
from teamlore.review import review_log
from teamlore.scopes import key_locks, namespaces, tree
from teamlore.scopes.models import NO_SCOPE_ID, Scope, ScopeIds, ScopeType
from teamlore.scopes.reach import Reach
from teamlore.scopes.tree import ScopeName
from teamlore.search import rerank
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Mode, Query, Syntax
from teamlore.spend import batches
from teamlore_gateway import scope_names
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.cache import Cache
from teamlore_gateway.job_watcher import JobWatcher
from teamlore_gateway.metrics import Metrics
from teamlore_gateway.write_turns import WriteTurns

# How long one call may wait for jobs. Many MCP clients time out after a minute.
WAIT_SECONDS = 45


@dataclass(frozen=True)
class Backend:
    """What all calls of one gateway share."""

    database: Database
    searcher: Searcher
    metrics: Metrics
    cache: Cache
    job_watcher: JobWatcher
    write_turns: WriteTurns = field(default_factory=WriteTurns)
    # True for the gateway that a command starts for one person, and false for a `teamlore serve`.
    is_personal: bool = False


class Call(contextlib.ExitStack):
    """What a handler is given. Leaving the `with` block commits, and an error rolls back.

    `tx` is a write transaction if the operation needs more than the `read` capability. Waiting or
    searching commits it early. After that, `tx` is a read transaction until `reopen_for_writing`.
    """

    def __init__(
        self,
        backend: Backend,
        principal: Principal,
        via: str,
        *,
        operation: str,
        writes: bool,
        repo: str = "",
    ) -> None:
        """`repo` is the key that the request gives, if any. Its writers queue together."""
        super().__init__()
        self.backend = backend
        self.settings = backend.database.settings
        # Maps a renamed repo's old name to its new one, each as `type:key`.
        self.aliases = parse_aliases(self.settings.scope_aliases)
        self.principal = scope_names.with_renamed_grants(principal, self.aliases)
        # The transport, such as "http-api" or "http-mcp".
        self.via = via
        self._operation = operation
        self._deadline = time.monotonic() + WAIT_SECONDS
        self._writes = writes
        self._repo = repo
        self._tx: Tx | None = None
        self._commits_before = backend.database.commits_by_this_thread
        self._committed_before_pause = False

    @property
    def has_committed(self) -> bool:
        """Whether the call has stored anything, through `tx` or in a transaction of its own."""
        if self._committed_before_pause:
            return True
        return self.backend.database.commits_by_this_thread > self._commits_before

    @property
    def tx(self) -> Tx:
        """The call's transaction, which begins when it is first used."""
        if self._tx is None:
            database = self.backend.database
            if self._writes:
                self.enter_context(self.backend.write_turns.turn(self._repo))
            transaction = database.write() if self._writes else database.read()
            self._tx = self.enter_context(transaction)
            if self._writes and self.principal.can(Capability.REVIEW):
                review_log.watch(self._tx, self.principal, self._operation)
        return self._tx

    def commit(self) -> None:
        """End the transaction before something slow. From here on, `tx` only reads."""
        is_empty_write = self._writes and self._tx is not None and not self._tx.has_written()
        self._tx = None
        self._writes = False
        # `ExitStack.close` exits the transaction's context, which commits it.
        self.close()
        if is_empty_write:
            # This commit stored nothing, so it is no reason not to run the call again.
            self._commits_before += 1

    def discard(self) -> None:
        """Undo all that the call has written, and release its locks. Write nothing afterwards."""
        self.tx.rollback()

    def reopen_for_writing(self) -> None:
        """Commit, and make the next `tx` a write transaction."""
        self.commit()
        self._writes = True

    def start_writing(self) -> None:
        """Switch a read operation to a write transaction. The caller needs `write`."""
        self.principal.require(Capability.WRITE)
        self.reopen_for_writing()

    async def wait_for(self, job_id: str) -> Job:
        """Wait for one job as `wait_for_jobs` does, and return its current row."""
        await self.wait_for_jobs(JobFilter(ids=[job_id]))
        return self.tx.get_one(Job, job_id)

    async def wait_for_jobs(self, jobs: JobFilter) -> None:
        """Commit, and wait until none of these jobs is queued or running.

        All waits of one call share one time limit, after which they simply return.
        """
        self.commit()
        # The newest is likely to end last, so the call is seldom woken in vain.
        while job_id := newest_busy_id(self.tx, jobs):
            # Hold no connection while waiting. The next check then sees fresh rows.
            self.commit()
            self._committed_before_pause = self.has_committed
            seconds_left = self._deadline - time.monotonic()
            has_stopped = await self.backend.job_watcher.wait(job_id, seconds_left)
            # This may be another thread now, with a count of its own.
            self._commits_before = self.backend.database.commits_by_this_thread
            if not has_stopped:
                return

    def search(
        self,
        scopes: Sequence[Scope | None],
        sources: Sequence[Source],
        text: str,
        *,
        limit: int,
        by_model: bool = False,
        mode: Mode = "hybrid",
        syntax: Syntax = "plain",
        filters: Filters | None = None,
        in_context: bool = True,
        as_of: datetime | None = None,
        half_life_days: float | None = None,
        time_zone: tzinfo = UTC,
    ) -> list[Hit]:
        """Commit, and search the scopes, skipping any None. `Query` explains the options.

        With `by_model`, a language model reorders the best hits.
        """
        # Embedding the query may take a while.
        self.commit()
        query = Query(
            scope_ids=[scope.id for scope in scopes if scope],
            sources=sources,
            text=text,
            limit=limit,
            mode=mode,
            syntax=syntax,
            filters=filters or Filters(),
            in_context=in_context,
            as_of=as_of,
            half_life_days=half_life_days,
            author=self.principal.name,
            time_zone=time_zone,
        )
        if not by_model:
            return self.backend.searcher.search(query)
        if self.principal.is_read_only:
            hits = self.backend.searcher.search(query)
            return rerank.not_reranked(hits, "A token that only reads spends nothing.")
        chat = rerank.reranker(self.backend.database, query)
        wider_query = replace(query, limit=max(limit, rerank.CANDIDATES))
        hits = self.backend.searcher.search(wider_query)
        return rerank.rerank_hits(chat, text, hits)[:limit]

    def scope_name(
        self, request: Scoped, scope_type: str | None = None, *, as_stored: bool = False
    ) -> ScopeName:
        """Name the scope of a request, and check that the caller has a grant for it.

        Every scope that a caller names passes through here. `scope_type` overrides the request's
        own, and with `as_stored` a renamed repo's old key is not followed to its new one.
        """
        wanted_type = ScopeType(scope_type or request.scope)
        if wanted_type is ScopeType.PRIVATE:
            repo_name = self.scope_name(request, ScopeType.REPO, as_stored=as_stored)
            repo = tree.find(self.tx, repo_name)
            return tree.private_name(repo_name, repo, self.principal.name)

        name = scope_names.as_requested(request, wanted_type, self.principal.name)
        if name.type is ScopeType.REPO and namespaces.is_namespace(name.key):
            repo_key, _ = namespaces.split(name.key)
            self._hold_if_writing(repo_key)
            if not as_stored:
                name = scope_names.follow_namespace(self.tx, name.key, self.aliases)
        if not as_stored:
            name = scope_names.follow_alias(name, self.aliases)
        if not grants.allows(self.principal, name):
            grants.require_scope_or_its_new_name(self.tx, self.principal, name)
        self._hold_if_writing(name.key)
        return name

    def _hold_if_writing(self, key: str) -> None:
        if self._writes:
            key_locks.hold(self.tx, key)

    def find_scope(self, request: Scoped, scope_type: str | None = None) -> Scope | None:
        return tree.find(self.tx, self.scope_name(request, scope_type))

    def writable_scope(self, request: Scoped) -> Scope:
        """Return the request's scope, creating it if it does not exist."""
        return tree.ensure(self.tx, self.scope_name(request))

    def reach(self, request: Scoped) -> Reach:
        """Find the scopes that answer a question about the request's scope."""
        scope, private = self.public_and_private(request)
        return Reach(scope, private, tree.ancestors(self.tx, scope))

    def own_scopes(self, request: Scoped) -> list[Scope]:
        """List the request's scope and the caller's private part of it, as far as they exist."""
        return [scope for scope in self.public_and_private(request) if scope]

    def own_scope_ids(self, request: Scoped) -> list[int]:
        return [scope.id for scope in self.own_scopes(request)]

    def public_and_private(self, request: Scoped) -> tuple[Scope | None, Scope | None]:
        if not request.is_about_a_repo:
            return self.find_scope(request), None
        repo_name = self.scope_name(request, ScopeType.REPO)
        repo = tree.find(self.tx, repo_name)
        private_name = tree.private_name(repo_name, repo, self.principal.name)
        private = tree.find_private(self.tx, private_name)
        self.tx.cache_rows(scope for scope in (repo, private) if scope)
        return repo, private

    def scope_ids(self, request: Scoped) -> list[int]:
        """List the id of the request's scope. The list is empty if nothing is stored there yet."""
        scope = self.find_scope(request)
        return [scope.id] if scope else []

    def scope_id(self, request: Scoped) -> int:
        """Return the id of the request's scope, or one that matches no row if there is none yet."""
        scope = self.find_scope(request)
        return scope.id if scope else NO_SCOPE_ID

    @property
    def visible_scope_ids(self) -> Select[int]:
        """The ids of all scopes that the caller may see."""
        return grants.reachable_scope_ids(self.principal)

    def named_or_visible_scope_ids(self, request: Scoped) -> ScopeIds:
        """Return the scope that the request names or, if it names none, all visible scopes."""
        return self.scope_ids(request) if request.names_a_scope else self.visible_scope_ids

    def memory(self, request: Scoped, key: str, seen_version: int | None = None) -> Memory:
        """Get a memory by its key. A call that writes also locks the scope's memories."""
        scope = self.find_scope(request)
        if scope is None:
            raise memories.unknown_memory(key)
        if self._writes:
            memories.lock_scope(self.tx, scope.id)
        memory = memories.find(self.tx, scope.id, key)
        if memory is None:
            raise memories.unknown_memory(key)
        if seen_version is not None and seen_version != memory.version:
            message = "The memory has changed since you opened it. Look at it again."
            raise Conflict(message, code="base_version_moved")
        return memory

    def find_session(self, request: Scoped, session_id: str) -> Session | None:
        """Find a session. The caller's private one comes before the repo's."""
        return next(iter(self.find_sessions(request, session_id)), None)

    def find_sessions(self, request: Scoped, session_id: str) -> list[Session]:
        """List a conversation's private part and then its public one, as far as they exist."""
        if session_id in FEED_SESSIONS:
            scope_ids = self.scope_ids(request)
        else:
            scope_ids = self.own_scope_ids(request)[::-1]
        found = [sessions.find(self.tx, scope_id, session_id) for scope_id in scope_ids]
        return [session for session in found if session and session.shared_at is None]

    def session(self, request: Scoped, session_id: str) -> Session:
        session = self.find_session(request, session_id)
        if session is None:
            raise sessions.unknown_session(session_id)
        return session

    def open_batch(self, batch_id: str | None) -> str | None:
        """Check that the caller may add work to this batch, if one is given, and return its id."""
        if batch_id:
            batches.get_open(self.tx, self.principal, batch_id)
        return batch_id
