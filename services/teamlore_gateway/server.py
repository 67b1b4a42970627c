"""Serve the gateway on a socket."""

import contextlib
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from teamlore.access.keyring import Keyring
from teamlore.access.principal import Principal
from teamlore.admin import store_checks
from teamlore.db.database import Database
from teamlore.erasure.copies import drop_local_vectors
from teamlore.errors import Unavailable
from teamlore.jobs import dispatch
from teamlore.jobs.broker import Broker
from teamlore.jobs.loop import Loop
from teamlore.memories import visibility
from teamlore.search.hybrid import Searcher
from teamlore.search.semantic import SemanticIndex
from teamlore_gateway.app import create_app
from teamlore_gateway.cache import Cache
from teamlore_gateway.call import Backend
from teamlore_gateway.job_watcher import JobWatcher
from teamlore_gateway.metrics import Metrics
from teamlore_gateway.origins import OriginCheck

# How often to check for another gateway's purge, after which our local vectors must be dropped.
_PURGE_CHECK_SECONDS = 30
_LISTEN_BACKLOG = 1_024
_SHUTDOWN_TIMEOUT_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG)
    except OSError as error:
        raise Unavailable(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def backend_for(database: Database, *, is_personal: bool = False) -> Backend:
    store_checks.watch(database)
    semantic = SemanticIndex(database) if database.settings.embeds else None
    return Backend(
        database,
        Searcher(database, semantic, visibility.hidden_from_search),
        Metrics(database),
        Cache(database.settings),
        JobWatcher(database),
        is_personal=is_personal,
    )


@contextlib.contextmanager
def publishing(database: Database) -> Iterator[None]:
    """Publish new jobs from a thread, so that no request ever waits for the broker."""
    broker = Broker(database.settings)
    # With no interval, the loop runs only when a commit that queued jobs wakes it.
    publisher = Loop("publisher", lambda: dispatch.publish_due(database, broker), interval=None)
    database.on_jobs_queued = publisher.wake
    publisher.start()
    try:
        yield
    finally:
        publisher.stop()
        broker.close()


class HttpServer(uvicorn.Server):
    """Answers the calls that wait for jobs when it stops. Uvicorn would cut them off with a 500."""

    def __init__(self, config: uvicorn.Config, job_watcher: JobWatcher) -> None:
        super().__init__(config)
        self._job_watcher = job_watcher

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._job_watcher.close()
        await super().shutdown(sockets)


class Server:
    """A gateway on a socket that is already listening."""

    def __init__(
        self,
        database: Database,
        configured_tokens: Mapping[str, Principal],
        listener: socket.socket,
        *,
        is_personal: bool = False,
    ) -> None:
        """`configured_tokens` come from the settings. All other tokens are in the database."""
        self._listener = listener
        bound_to = listener.getsockname()[0]
        check_origin = OriginCheck(database.settings.allowed_hosts, bound_to)
        self._backend = backend_for(database, is_personal=is_personal)
        self._keyring = Keyring(database, configured_tokens)
        app = create_app(self._backend, self._keyring, check_origin)
        self._activity = _Activity(app)
        config = uvicorn.Config(
            self._activity,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        self._uvicorn = HttpServer(config, self._backend.job_watcher)

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until SIGTERM, SIGINT or `stop`."""
        # Uvicorn re-raises the signal on return. The default handler would skip our clean-up.
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: self.stop())
        database = self._backend.database
        semantic = self._backend.searcher.semantic
        purge_check = Loop(
            "erasures", lambda: drop_local_vectors(database, semantic), _PURGE_CHECK_SECONDS
        )
        purge_check.start()
        use_saver = Loop("token_uses", self._keyring.uses.save, interval=None)
        self._keyring.uses.on_noted = use_saver.wake
        use_saver.start()
        if semantic:
            semantic.warm_up()
        on_ready()
        try:
            self._uvicorn.run([self._listener])
        finally:
            use_saver.stop()
            purge_check.stop()
            if semantic:
                semantic.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    def idle_seconds(self) -> float:
        """Say how long ago the last request ended, or 0 while one is open."""
        if self._activity.open_requests:
            return 0
        return time.monotonic() - self._activity.last_request_ended_at


class _Activity:
    """Wraps the app to count open requests, so that an embedded gateway can exit when idle."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.open_requests = 0
        self.last_request_ended_at = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.open_requests += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self.last_request_ended_at = time.monotonic()
            self.open_requests -= 1
