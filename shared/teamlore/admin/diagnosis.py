"""Check each thing that a gateway or worker depends on, and say how to fix it."""

import contextlib
import socket
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy.exc import DBAPIError

from teamlore.admin import health, storage_advice, store_checks
from teamlore.common import storage_faults
from teamlore.common.findings import Finding, examine
from teamlore.common.home import make_private_directory
from teamlore.common.text import counted
from teamlore.db import engines
from teamlore.db.database import Database
from teamlore.errors import TeamloreError, Unavailable, first_line
from teamlore.jobs import presence
from teamlore.jobs.kinds import QUEUES
from teamlore.providers import agents, checks, gate, transport
from teamlore.providers.failures import ProviderFailure
from teamlore.schema import migrate
from teamlore.search.local_embedder import shared_embedder
from teamlore.settings import Settings
from teamlore.spend import catalog

_CONNECT_TIMEOUT_SECONDS = 3
_MODEL_DOWNLOAD_SECONDS = 60
_DEFAULT_PORTS = {"http": 80, "https": 443}


def diagnose(settings: Settings, in_use: Database | None = None) -> list[Finding]:
    """Run every check. None of them changes stored data or pays a provider.

    A gateway passes the database that it has `in_use`, so that the faults it has met count too.
    """
    findings = [
        _examine_home(settings.home),
        examine(
            "Redis",
            lambda: _check_redis(settings),
            "Start Redis, or correct TEAMLORE_REDIS_URL. Jobs wait in the database meanwhile.",
        ),
        examine(
            "Qdrant",
            lambda: _check_qdrant(settings),
            "Start Qdrant, or correct TEAMLORE_QDRANT_URL and TEAMLORE_QDRANT_API_KEY.",
        ),
        examine(
            "Embeddings",
            lambda: _check_embeddings(settings),
            "Allow one download from huggingface.co, copy its cache to HF_HOME, or set "
            "TEAMLORE_EMBEDDING_MODEL=none.",
        ),
        examine(
            "Models",
            lambda: _check_models(settings),
            "Check TEAMLORE_MODEL, TEAMLORE_MODEL_API_BASE and TEAMLORE_MODEL_API_KEY.",
        ),
    ]
    return _examine_database(settings, in_use) + findings + _examine_agents(settings)


def _examine_agents(settings: Settings) -> list[Finding]:
    """Check the program and the login of each agent that serves as a model."""
    findings = []
    for agent in catalog.agents_in_use(settings):
        try:
            agents.check(settings, agent)
        except ProviderFailure as failure:
            fix = f"Jobs for {agent.name} are parked until then, and go on by themselves."
            findings.append(Finding("Agent", ok=False, detail=failure.message, fix=fix))
        else:
            cap = counted(settings.agent_calls_per_day, "call")
            detail = f"{agent.title} is installed and has a login. The cap is {cap} a day."
            findings.append(Finding("Agent", ok=True, detail=detail))
    return findings


def _examine_database(settings: Settings, in_use: Database | None) -> list[Finding]:
    try:
        if in_use:
            return _examine_stored_state(in_use)
        with contextlib.closing(migrate.connect(settings)) as database:
            return _examine_stored_state(database)
    except (TeamloreError, DBAPIError, OSError) as error:
        if fault := storage_faults.behind(error):
            return [_advise_on_database(settings, fault.code)]
        fix = "Start the database, or correct TEAMLORE_DATABASE_URL."
        return [Finding("Database", ok=False, detail=_describe(error), fix=fix)]


def _advise_on_database(settings: Settings, code: str) -> Finding:
    if settings.database_url is None:
        return storage_advice.for_folder("Database", code, settings.home)
    url = engines.database_url(settings)
    if url.get_backend_name() == "sqlite":
        return storage_advice.for_folder("Database", code, Path(url.database or "").parent)
    return storage_advice.for_postgresql(code)


def _examine_stored_state(database: Database) -> list[Finding]:
    """Check the schema and, if it is current, what it records about workers and providers."""
    if database.on_sqlite:
        # First, since SQLite says only that it cannot open a file in a read-only folder.
        store_checks.write_beside_sqlite_file(database)
    try:
        with database.read() as tx:
            revision = migrate.revision_of(tx)
    except DBAPIError as error:
        raise migrate.cannot_open(database, error) from None

    store_checks.check_fully(database)
    newest_revision = migrate.known_revisions()[0]
    if revision != newest_revision:
        return [Finding("Database", ok=True, detail="It answers. The next start migrates it.")]
    if fault := store_checks.find_fault(database):
        raise fault
    with database.read() as tx:
        model_problems = checks.problems(tx, database.settings)
    return [
        Finding("Database", ok=True, detail=f"{database.engine.name}, schema {revision}."),
        examine("Workers", lambda: _check_workers(database), "Start `teamlore worker` for them."),
        examine(
            "Providers",
            lambda: _check_providers(database),
            "Mend that. Parked jobs then go on by themselves.",
        ),
        *model_problems,
    ]


def _examine_home(home: Path) -> Finding:
    try:
        storage_faults.try_writing(make_private_directory(home))
    except (TeamloreError, OSError) as error:
        if fault := storage_faults.behind(error):
            return storage_advice.for_folder("Home", fault.code, home)
        fix = f"Make {home} writable, or set TEAMLORE_HOME to a writable folder."
        return Finding("Home", ok=False, detail=_describe(error), fix=fix)
    return Finding("Home", ok=True, detail=f"{home} is writable.")


def _describe(error: Exception) -> str:
    return error.message if isinstance(error, TeamloreError) else first_line(error)


def _check_redis(settings: Settings) -> str:
    if settings.redis_url is None:
        return "Not used: the queue is in memory."
    if outage := health.describe_redis_outage(settings):
        raise Unavailable(outage)
    return "It answers."


def _check_qdrant(settings: Settings) -> str:
    if not settings.embeds or settings.qdrant_url is None:
        return "No server is used."
    # Imported late, because Qdrant's client is slow to load.
    from teamlore.search.vectors import server

    server.ping(settings)
    return "It answers."


def _check_embeddings(settings: Settings) -> str:
    if not settings.embeds:
        return "Off: search uses keywords alone."
    if catalog.embedding_model(settings) is None:
        local_embedder = shared_embedder(settings.embedding_model)
        # This downloads and loads the model, and raises if that fails.
        local_embedder.embed_query("OK", wait_seconds=_MODEL_DOWNLOAD_SECONDS)
    return f"{settings.embedding_model}."


def _check_models(settings: Settings) -> str:
    models = catalog.models_in_use(settings)
    if not models:
        return "None: rules do the work."
    # Several roles often have the same model. `dict.fromkeys` drops repeats and keeps the order.
    for model in dict.fromkeys(models):
        _check_model(model)
    names = dict.fromkeys(model.name for model in models)
    return f"{', '.join(names)}. No request was sent."


def _check_model(model: catalog.Model) -> None:
    # Agents have a finding of their own.
    if model.is_agent:
        return
    if model.api_base:
        _connect_to(model.api_base)
    elif not model.api_key:
        missing = transport.missing_credentials(model)
        if missing:
            raise Unavailable(f"{model.name} has no key: {', '.join(missing)} is not set.")


def _connect_to(url: str) -> None:
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
        address = (parts.hostname or "", port)
        socket.create_connection(address, _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise Unavailable(f"Its server takes no connection ({first_line(error)}).") from None


def _check_workers(database: Database) -> str:
    if database.settings.embedded:
        return "One runs inside the embedded gateway."
    with database.read() as tx:
        workers = presence.living_workers(tx)
    served = presence.queues_served_by(workers)
    if unserved := [queue.name for queue in QUEUES if queue not in served]:
        raise Unavailable(f"No worker serves {', '.join(unserved)}.")
    slots = sum(worker.slots for worker in workers)
    return f"{len(workers)}, with {slots} slots."


def _check_providers(database: Database) -> str:
    with database.read() as tx:
        if provider := gate.find_failing(tx):
            raise Unavailable(f"{provider.name} keeps failing. {provider.last_failure}")
    return "None is failing."
