"""Put the server side together: a team's gateway, a worker, or a laptop's gateway with both."""

import contextlib
import getpass
import os
import socket

from teamlore.access.keyring import new_secret
from teamlore.access.principal import AGENT_CAPABILITIES, EVERY_CAPABILITY, Principal
from teamlore.admin.diagnosis import diagnose
from teamlore.common.findings import Finding
from teamlore.db.database import Database
from teamlore.errors import InvalidRequest
from teamlore.jobs import backlog
from teamlore.jobs.kinds import select_queues
from teamlore.jobs.loop import Loop
from teamlore.local.embedded import Address, EmbeddedGateway, installed_build
from teamlore.logs import configure_logging, log
from teamlore.schema.migrate import known_revisions, open_database
from teamlore.settings import Settings, load_settings
from teamlore.spend import budgets
from teamlore.spend.catalog import check_models
from teamlore_gateway.server import Server, listen, publishing
from teamlore_workers.monitoring import run_flower
from teamlore_workers.worker import Worker


def serve(host: str, port: int, *, background: bool) -> None:
    configure_logging()
    settings = load_settings()
    if background or settings.embedded:
        _serve_this_machine(host, port, background)
        return
    if settings.admin_token is None:
        raise InvalidRequest(
            "A team gateway needs TEAMLORE_ADMIN_TOKEN, or nobody could call it.",
            code="invalid_setting",
        )
    listener, database = listen(host, port), _open(settings)
    with publishing(database):
        server = Server(database, _admin(settings), listener)
        server.run(lambda: log.info("serving", url=_url(listener), mode="team"))


def work(queues: str, concurrency: int) -> None:
    configure_logging()
    settings, chosen = load_settings(), select_queues(queues)
    if settings.embedded:
        raise InvalidRequest(
            "A separate worker needs TEAMLORE_REDIS_URL. The embedded gateway has its own worker.",
            code="invalid_setting",
        )
    Worker(_open(settings), chosen, concurrency).run()


def flower(host: str, port: int) -> None:
    run_flower(load_settings(), host, port)


def migrate() -> str:
    open_database(_settings_here()).close()
    return known_revisions()[0]


def diagnose_here() -> list[Finding]:
    return diagnose(_settings_here())


def _settings_here() -> Settings:
    """With those that the embedded gateway has kept, unless this is a team's server."""
    settings = load_settings()
    return load_settings(**EmbeddedGateway().wanted_settings()) if settings.embedded else settings


def _serve_this_machine(host: str, port: int, background: bool) -> None:
    home = EmbeddedGateway()
    with contextlib.ExitStack() as running, contextlib.ExitStack() as starting:
        wanted = home.wanted_settings()
        settings = load_settings(**wanted)
        # In the background, the command that started this process holds the lock.
        if not background:
            starting.enter_context(home.exclusive())
            if (other := home.running()) and not other.foreground:
                home.stop()
        home.occupy()
        listener, database = listen(host, port), _open(settings)
        running.callback(database.close)
        running.enter_context(
            Worker(database).in_background() if settings.embedded else publishing(database)
        )
        address = Address(
            url=_url(listener),
            token=new_secret(),
            agent_token=new_secret(),
            pid=os.getpid(),
            build=installed_build(),
            foreground=not background,
        )
        holders = {
            address.token: Principal(_login_name(), EVERY_CAPABILITY),
            address.agent_token: Principal(_login_name(), AGENT_CAPABILITIES),
        }
        server = Server(database, holders | _admin(settings), listener)
        running.callback(home.withdraw)

        def announce() -> None:
            home.announce(address, wanted)
            starting.close()
            log.info("serving", url=address.url, mode="embedded")

        if background:
            watch = Loop("idle", lambda: _stop_if_idle(server, database), interval=1)
            watch.start()
            running.callback(watch.stop)
        server.run(announce)


def _stop_if_idle(server: Server, database: Database) -> None:
    settings = database.settings
    if not settings.home.exists():
        # Nobody can find or stop a gateway whose home was deleted.
        server.stop()
    elif server.idle_seconds() > settings.idle_seconds:
        with database.read() as tx:
            if not (settings.embedded and backlog.has_work(tx)):
                server.stop()


def _open(settings: Settings) -> Database:
    check_models(settings)
    database = open_database(settings)
    with database.write() as tx:
        budgets.apply_setting(tx)
    return database


def _admin(settings: Settings) -> dict[str, Principal]:
    if settings.admin_token is None:
        return {}
    return {settings.admin_token.get_secret_value().strip(): Principal("admin", EVERY_CAPABILITY)}


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "owner"
