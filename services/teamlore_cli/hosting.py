"""Start the server side: a team's gateway, a worker, or an embedded gateway with its worker.

No other module of the command line imports the server side. Import this one only through
`commands.servers`, which prepares the process for it.
"""

import contextlib
import getpass
import os
import socket

from teamlore.access.principal import ADMIN_NAME, AGENT_CAPABILITIES, EVERY_CAPABILITY, Principal
from teamlore.access.tokens import new_secret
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

_IDLE_CHECK_SECONDS = 1
# A server that listens on a wildcard address is reached locally at the loopback address.
_LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(host: str, port: int, *, background: bool) -> None:
    """Run a gateway until it is stopped. A background gateway also exits when it is idle."""
    configure_logging()
    settings = load_settings()
    if background or settings.embedded:
        _serve_locally(host, port, background)
    else:
        _serve_team(host, port, settings)


def work(queue_names: str, concurrency: int) -> None:
    """Run a team's worker until it is stopped."""
    configure_logging()
    settings = load_settings()
    queues = select_queues(queue_names)
    if settings.embedded:
        raise InvalidRequest(
            "A separate worker needs TEAMLORE_REDIS_URL. The embedded gateway has its own worker.",
            code="invalid_setting",
        )
    database = _prepare_database(settings)
    Worker(database, queues, concurrency).run()


def flower(host: str, port: int) -> None:
    run_flower(load_settings(), host, port)


def migrate() -> str:
    """Bring the schema up to date, and return its revision."""
    # Opening the database migrates it.
    database = open_database(_load_local_settings())
    database.close()
    newest_first = known_revisions()
    return newest_first[0]


def diagnose_here() -> list[Finding]:
    """Check what a gateway on this machine would depend on."""
    return diagnose(_load_local_settings())


def _load_local_settings() -> Settings:
    """Load the settings. In embedded mode, include those that the gateway saved last time."""
    settings = load_settings()
    if not settings.embedded:
        return settings
    return load_settings(**EmbeddedGateway().wanted_settings())


def _serve_team(host: str, port: int, settings: Settings) -> None:
    if settings.admin_token is None:
        raise InvalidRequest(
            "A team gateway needs TEAMLORE_ADMIN_TOKEN, or nobody could call it.",
            code="invalid_setting",
        )
    listener = listen(host, port)
    database = _prepare_database(settings)
    with publishing(database):
        server = Server(database, _admin_tokens(settings), listener)
        server.run(lambda: log.info("serving", url=_url_of(listener), mode="team"))


def _serve_locally(host: str, port: int, background: bool) -> None:
    """Run the gateway of this TEAMLORE_HOME, and write its address there for commands to find."""
    gateway = EmbeddedGateway()
    # `until_ready` holds the start lock until the server is up. `until_exit` holds the rest.
    with contextlib.ExitStack() as until_exit, contextlib.ExitStack() as until_ready:
        wanted_settings = gateway.wanted_settings()
        settings = load_settings(**wanted_settings)
        # In the background, the command that started this process holds the start lock.
        if not background:
            until_ready.enter_context(gateway.exclusive())
            _stop_background_gateway(gateway)
        gateway.occupy()

        listener = listen(host, port)
        database = _prepare_database(settings)
        until_exit.callback(database.close)
        if settings.embedded:
            until_exit.enter_context(Worker(database).in_background())
        else:
            until_exit.enter_context(publishing(database))

        address = _new_address(listener, background)
        tokens = _local_tokens(address) | _admin_tokens(settings)
        server = Server(database, tokens, listener, is_personal=background)
        until_exit.callback(gateway.withdraw)
        if background:
            idle_check = Loop(
                "idle", lambda: _stop_if_idle(server, database), interval=_IDLE_CHECK_SECONDS
            )
            idle_check.start()
            until_exit.callback(idle_check.stop)

        def announce() -> None:
            gateway.announce(address, wanted_settings)
            until_ready.close()
            log.info("serving", url=address.url, mode="embedded")

        server.run(announce)


def _stop_background_gateway(gateway: EmbeddedGateway) -> None:
    address = gateway.running()
    if address and not address.foreground:
        gateway.stop()


def _new_address(listener: socket.socket, background: bool) -> Address:
    return Address(
        url=_url_of(listener),
        token=new_secret(),
        agent_token=new_secret(),
        pid=os.getpid(),
        build=installed_build(),
        foreground=not background,
    )


def _stop_if_idle(server: Server, database: Database) -> None:
    settings = database.settings
    if not settings.home.exists():
        # Nobody can find or stop a gateway whose home was deleted.
        server.stop()
    elif server.idle_seconds() > settings.idle_seconds:
        with database.read() as tx:
            worker_is_busy = settings.embedded and backlog.has_work(tx)
            if not worker_is_busy:
                server.stop()


def _prepare_database(settings: Settings) -> Database:
    """Check the models, open and migrate the database, and store the daily cap."""
    check_models(settings)
    database = open_database(settings)
    with database.write() as tx:
        budgets.apply_setting(tx)
    return database


def _local_tokens(address: Address) -> dict[str, Principal]:
    name = _login_name()
    return {
        address.token: Principal(name, EVERY_CAPABILITY),
        address.agent_token: Principal(name, AGENT_CAPABILITIES, is_agent=True),
    }


def _admin_tokens(settings: Settings) -> dict[str, Principal]:
    if settings.admin_token is None:
        return {}
    token = settings.admin_token.get_secret_value().strip()
    return {token: Principal(ADMIN_NAME, EVERY_CAPABILITY)}


def _url_of(listener: socket.socket) -> str:
    # An IPv6 socket's address has two more fields.
    host, port = listener.getsockname()[:2]
    host = _LOOPBACK_BY_WILDCARD.get(host, host)
    if listener.family == socket.AF_INET6:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "owner"
