"""Set up SQLAlchemy's engine for each of the two databases."""

import json
import sqlite3
import time
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Dialect, Engine, create_engine, event, make_url
from sqlalchemy.exc import InvalidatePoolError
from sqlalchemy.pool import ConnectionPoolEntry

from teamlore.common.home import make_private_directory
from teamlore.db import contention
from teamlore.errors import InvalidRequest
from teamlore.settings import Settings

_BUSY_TIMEOUT_SECONDS = 30
# A frozen process must not hold its row locks for ever.
_IDLE_TIMEOUT = "idle_in_transaction_session_timeout = '20s'"
_TIME_ZONE = "TIME ZONE 'UTC'"
_CONNECT_TIMEOUT_SECONDS = 5
_WAL_RETRY_SECONDS = 0.05
# A connection that was used more recently than this is taken to be alive.
_PING_AFTER_SECONDS = 0.5
# 32 MB. One batch of turns can fill SQLite's usual 4 MB, and each checkpoint waits for the disk.
_WAL_PAGES = 8_000
# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
_POSTGRESQL_DRIVER = "postgresql+psycopg"


def database_url(settings: Settings) -> URL:
    """Return the URL that is set, or else that of the SQLite file in teamlore's home."""
    if settings.database_url is None:
        path = make_private_directory(settings.home) / "teamlore.db"
        return URL.create("sqlite", database=str(path))
    if settings.database_url.startswith("sqlite:"):
        return make_url(settings.database_url)
    url = _postgresql_url(settings.database_url)
    # Guides to PgBouncer add this option. psycopg cannot take it as text, and we set it ourselves.
    return url.difference_update_query(["prepare_threshold"])


def _postgresql_url(text: str) -> URL:
    try:
        return make_url(text).set(drivername=_POSTGRESQL_DRIVER)
    except ValueError:
        # SQLAlchemy cannot read the form for failover, `host1:5432,host2:5432`.
        return _read_with_libpq(text.replace(_POSTGRESQL_DRIVER, "postgresql", 1))


def _read_with_libpq(text: str) -> URL:
    # Imported late, so that a gateway on SQLite starts faster.
    from psycopg import ProgrammingError, conninfo

    try:
        options = conninfo.conninfo_to_dict(text)
    except ProgrammingError:
        # Its message may quote the password.
        raise ValueError("not a PostgreSQL URL") from None
    query = {name: str(value) for name, value in options.items()}
    return URL.create(_POSTGRESQL_DRIVER, query=query)


def without_secrets(url: URL) -> str:
    """Write a URL for a message. Its query can hold a password too, under several names."""
    shown = ("host", "port", "dbname", "user")
    query = {name: value for name, value in url.query.items() if name in shown}
    return url.set(query=query).render_as_string(hide_password=True)


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        # Parameters hold users' text, which must not reach the logs in an error message.
        hide_parameters=True,
        json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        pool_use_lifo=True,
        **options,
    )


def sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InvalidRequest(
            f"This Python has SQLite {sqlite3.sqlite_version}, and teamlore needs 3.35 or newer. "
            "Use another build of Python, or set TEAMLORE_DATABASE_URL to a PostgreSQL database.",
            code="invalid_setting",
        )
    path = Path(url.database or "")
    make_private_directory(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    # With no isolation level, the driver never sends BEGIN. `Database` sends it itself.
    arguments = {"timeout": _BUSY_TIMEOUT_SECONDS, "isolation_level": None}
    engine = _engine(url, connect_args=arguments, pool_size=8, max_overflow=32)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _switch_to_wal(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_WAL_PAGES}")
        connection.execute("PRAGMA foreign_keys = ON")
        # Otherwise purged text would linger in free pages.
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Turn on write-ahead logging.

    On a new file the PRAGMA ignores the busy timeout, so retry while another process has the lock.
    """
    deadline = time.monotonic() + _BUSY_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_WAL_RETRY_SECONDS)


def postgresql_engine(url: URL, *, autocommit: bool = False) -> Engine:
    engine = _engine(
        url,
        connect_args={"connect_timeout": _CONNECT_TIMEOUT_SECONDS, "autocommit": autocommit},
        # PostgreSQL admits 100 connections by default, for all gateways and workers together.
        pool_size=2 if autocommit else 8,
        max_overflow=0 if autocommit else 4,
    )
    event.listen(engine, "connect", _configure_connection)
    event.listen(engine, "checkin", _note_last_use)
    event.listen(engine, "checkout", partial(_ping_if_idle, engine.dialect))
    if not autocommit:
        event.listen(engine, "checkout", _configure_transaction)
    return engine


def _configure_connection(connection: Any, entry: ConnectionPoolEntry) -> None:
    is_pooled = _is_behind_pooler(connection)
    entry.info["is_pooled"] = is_pooled
    if is_pooled:
        # Each transaction may get another server, which lacks what an earlier one prepared or set.
        connection.prepare_threshold = None
    else:
        connection.execute(_set_statements("SESSION"))
    connection.commit()


def _note_last_use(_: object, entry: ConnectionPoolEntry) -> None:
    entry.info["last_use"] = time.monotonic()


def _ping_if_idle(dialect: Dialect, connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """Have the pool reconnect if the server has gone. `pool_pre_ping` would ask on every use."""
    last_use = entry.info.get("last_use")
    if last_use is None or time.monotonic() - last_use < _PING_AFTER_SECONDS:
        return
    try:
        dialect.do_ping(connection)
    except connection.OperationalError as error:
        raise InvalidatePoolError from error


def _configure_transaction(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """Begin a transaction behind a pooler. A `Tx` checks a connection out for each of its own."""
    if entry.info["is_pooled"]:
        connection.execute(_set_statements("LOCAL"))


def _set_statements(extent: str) -> str:
    lock_timeout = f"lock_timeout = '{contention.LOCK_TIMEOUT_SECONDS}s'"
    settings = (_IDLE_TIMEOUT, lock_timeout, _TIME_ZONE)
    return "; ".join(f"SET {extent} {setting}" for setting in settings)


def _is_behind_pooler(connection: Any) -> bool:
    """Detect a pooler such as PgBouncer, which greets its clients with a made-up process id."""
    (server_pid,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    return bool(server_pid != connection.info.backend_pid)
