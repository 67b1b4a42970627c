"""Check each thing that a gateway or worker depends on, and say how to mend it."""

import contextlib
import socket
import tempfile
from urllib.parse import urlsplit

from redis import Redis, RedisError
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from teamlore.common.findings import Finding, examine
from teamlore.common.home import make_private_directory
from teamlore.db.database import Database
from teamlore.errors import TeamloreError, Unavailable, first_line
from teamlore.jobs import presence
from teamlore.jobs.kinds import QUEUES
from teamlore.providers import gate, transport
from teamlore.providers.models import ProviderState
from teamlore.schema import migrate
from teamlore.search.local_embedder import shared_embedder
from teamlore.settings import Settings
from teamlore.spend import catalog

_SECONDS = 3


def diagnose(settings: Settings) -> list[Finding]:
    """No check changes stored data or pays a provider."""
    findings = [
        examine("Home", lambda: _home(settings), "Set TEAMLORE_HOME to a writable folder."),
        examine(
            "Redis",
            lambda: _redis(settings),
            "Start Redis, or correct TEAMLORE_REDIS_URL. Jobs wait in the database meanwhile.",
        ),
        examine(
            "Qdrant",
            lambda: _qdrant(settings),
            "Start Qdrant, or correct TEAMLORE_QDRANT_URL and TEAMLORE_QDRANT_API_KEY.",
        ),
        examine(
            "Embeddings",
            lambda: _embeddings(settings),
            "Allow one download from huggingface.co, copy its cache to HF_HOME, or set "
            "TEAMLORE_EMBEDDING_MODEL=none.",
        ),
        examine(
            "Models",
            lambda: _models(settings),
            "Check TEAMLORE_MODEL, TEAMLORE_MODEL_API_BASE and TEAMLORE_MODEL_API_KEY.",
        ),
    ]
    return _stored_state(settings) + findings


def _stored_state(settings: Settings) -> list[Finding]:
    mend = "Start the database, or correct TEAMLORE_DATABASE_URL."
    try:
        with contextlib.closing(migrate.connect(settings)) as database:
            try:
                with database.read() as tx:
                    revision = migrate.revision_of(tx)
            except DBAPIError as error:
                raise migrate.cannot_open(database, error) from None
            if revision != migrate.known_revisions()[0]:
                return [Finding("Database", True, "It answers. The next start migrates it.")]
            return [
                Finding("Database", True, f"{database.engine.name}, schema {revision}."),
                examine("Workers", lambda: _workers(database), "Start `teamlore worker` for them."),
                examine(
                    "Providers",
                    lambda: _breakers(database),
                    "Mend that. Parked jobs then go on by themselves.",
                ),
            ]
    except TeamloreError as error:
        return [Finding("Database", False, error.message, mend)]


def _home(settings: Settings) -> str:
    with tempfile.TemporaryFile(dir=make_private_directory(settings.home)):
        return f"{settings.home} is writable."


def _redis(settings: Settings) -> str:
    if settings.redis_url is None:
        return "Not used: the queue is in memory."
    timeouts = {"socket_timeout": _SECONDS, "socket_connect_timeout": _SECONDS}
    try:
        with Redis.from_url(settings.redis_url, **timeouts) as client:
            client.ping()
    except (RedisError, ValueError) as error:
        raise Unavailable(f"Redis does not answer ({first_line(error)}).") from None
    return "It answers."


def _qdrant(settings: Settings) -> str:
    if not settings.embeds or settings.qdrant_url is None:
        return "No server is used."
    from teamlore.search.vectors import server

    server.ping(settings)
    return "It answers."


def _embeddings(settings: Settings) -> str:
    if not settings.embeds:
        return "Off: search uses keywords alone."
    if catalog.embedding_model(settings) is None:
        shared_embedder(settings.embedding_model).embed_query("OK", wait_seconds=60)
    return f"{settings.embedding_model}."


def _models(settings: Settings) -> str:
    chosen = [catalog.chat_model(settings, kind) for kind in ("distill", "audit")]
    models = {each.name: each for each in (*chosen, catalog.embedding_model(settings)) if each}
    for model in models.values():
        if model.api_base:
            _connect_to(model.api_base)
        elif not model.api_key and (missing := transport.missing_credentials(model)):
            raise Unavailable(f"{model.name} has no key: {', '.join(missing)} is not set.")
    return f"{', '.join(models)}. No request was sent." if models else "None: rules do the work."


def _connect_to(url: str) -> None:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        socket.create_connection((parts.hostname or "", port), _SECONDS).close()
    except (OSError, ValueError) as error:
        raise Unavailable(f"Its server takes no connection ({first_line(error)}).") from None


def _workers(database: Database) -> str:
    if database.settings.embedded:
        return "One runs inside the embedded gateway."
    with database.read() as tx:
        workers = presence.living_workers(tx)
    served = {name for worker in workers for name in worker.queues}
    if unserved := [queue.name for queue in QUEUES if queue.name not in served]:
        raise Unavailable(f"No worker serves {', '.join(unserved)}.")
    return f"{len(workers)}, with {sum(worker.slots for worker in workers)} slots."


def _breakers(database: Database) -> str:
    failing = select(ProviderState).where(ProviderState.failures_in_a_row >= gate.FAILURES_TO_OPEN)
    with database.read() as tx:
        if state := tx.scalar(failing.limit(1)):
            raise Unavailable(f"{state.name} keeps failing. {state.last_failure}")
    return "None is failing."
