"""Set up SQLAlchemy's engine for each of the two databases."""

import json
import sqlite3
import time
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url

from teamlore.common.home import make_private_directory
from teamlore.settings import Settings

_BUSY_TIMEOUT_SECONDS = 30
# A frozen process must not hold its row locks for ever.
_IDLE_TRANSACTION_SECONDS = 20
_CONNECT_TIMEOUT_SECONDS = 5
_WAL_RETRY_SECONDS = 0.05


def database_url(settings: Settings) -> URL:
    """Return the URL that is set, or else that of the SQLite file in teamlore's home."""
    if settings.database_url is None:
        path = make_private_directory(settings.home) / "teamlore.db"
        return URL.create("sqlite", database=str(path))
    url = make_url(settings.database_url)
    if url.drivername == "sqlite":
        return url
    return url.set(drivername="postgresql+psycopg")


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
        pool_pre_ping=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'"
        )
        connection.execute("SET TIME ZONE 'UTC'")
        connection.commit()

    return engine
