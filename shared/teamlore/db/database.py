"""Connections and transactions. Domain code takes a `Tx` and never commits."""

import contextlib
import itertools
import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import URL, Engine, Executable, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

from teamlore.common.home import make_private_directory
from teamlore.db.base import Base
from teamlore.db.clock import db_now
from teamlore.settings import Settings

Row = TypeVar("Row", bound=Base)
Value = TypeVar("Value")

_BUSY_SECONDS = 30
# A frozen process must not hold its row locks for ever.
_IDLE_TRANSACTION_SECONDS = 20
_TRUSTED_SECONDS = 1
_NOW = select(db_now())


def upsert(model: type[Base] | Table, on_sqlite: bool) -> postgresql.Insert | sqlite.Insert:
    return sqlite.insert(model) if on_sqlite else postgresql.insert(model)


def in_batches(values: Iterable[Value], size: int = 2_000) -> Iterator[list[Value]]:
    """Both databases limit how many parameters one statement has."""
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


class Tx(Session):
    """One transaction."""

    def __init__(self, database: "Database") -> None:
        # Using one after its end is an error, since it would take a connection and keep it.
        super().__init__(database.engine, expire_on_commit=False, close_resets_only=False)
        self.settings = database.settings
        self.on_sqlite = database.on_sqlite
        # Set by the ledger, so that the jobs are published once this commits.
        self.queued_jobs = False

    def now(self) -> datetime:
        return self.connection().execute(_NOW).scalar_one()

    def related(self, model: type[Row], row_id: int) -> Row:
        """A row that many others point to. It is read once, however often it is asked for."""
        # The identity map holds rows only weakly.
        if (model, row_id) not in self.info:
            self.info[model, row_id] = self.get_one(model, row_id)
        return cast(Row, self.info[model, row_id])

    def keep_related(self, rows: Iterable[Any]) -> None:
        self.info.update({(type(row), row.id): row for row in rows})

    def upsert(self, model: type[Base]) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return upsert(model, self.on_sqlite)

    def rows_changed(self, statement: Executable, **parameters: Any) -> int:
        self.flush()
        return self.connection().execute(statement, parameters).rowcount

    def store_bytes(self) -> int:
        pages = "page_count * page_size FROM pragma_page_count, pragma_page_size"
        size = pages if self.on_sqlite else "pg_database_size(current_database())"
        return int(self.connection().exec_driver_sql(f"SELECT {size}").scalar_one())

    def lock(self, name: str) -> None:
        """Exclude others that lock this name until the end. SQLite has one writer anyway."""
        if not self.on_sqlite:
            self.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))

    def try_lock(self, name: str) -> bool:
        if self.on_sqlite:
            return True
        return bool(self.scalar(select(func.pg_try_advisory_xact_lock(zlib.crc32(name.encode())))))


class Database:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url = _database_url(settings)
        self.on_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.on_sqlite else _postgresql_engine(url)
        # Our SQLite connections commit each statement unless told to begin.
        self._autocommitting = (
            self.engine if self.on_sqlite else _postgresql_engine(url, autocommit=True)
        )
        self.on_jobs_queued: Callable[[], None] = lambda: None
        # SQLite's own wait polls with growing sleeps, so a busy writer could starve the others.
        self._writer = threading.Lock() if self.on_sqlite else contextlib.nullcontext()

    @contextlib.contextmanager
    def read(self) -> Iterator[Tx]:
        with Tx(self) as tx:
            if self.on_sqlite:
                # Straight to the driver: it cannot fail, and a search begins several.
                cast(sqlite3.Connection, tx.connection().connection.dbapi_connection).execute(
                    "BEGIN"
                )
            yield tx

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Tx]:
        """A long read that sees one moment. It locks no row, so it may pause."""
        with self.read() as tx:
            if not self.on_sqlite:
                for setting in (
                    "TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
                    "LOCAL idle_in_transaction_session_timeout = '30min'",
                ):
                    tx.connection().exec_driver_sql(f"SET {setting}")
            yield tx

    @contextlib.contextmanager
    def write(self) -> Iterator[Tx]:
        with self._writer, Tx(self) as tx:
            if self.on_sqlite:
                # A read that later turns into a write fails at once if another writer came between.
                tx.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield tx
            tx.commit()
        if tx.queued_jobs:
            self.on_jobs_queued()

    def write_alone(self, statement: Executable, **parameters: Any) -> Sequence[Any]:
        """One statement as its own transaction, in one round trip. Returns its rows."""
        with self._writer, self._autocommitting.connect() as connection:
            return connection.execute(statement, parameters).all()

    def empty_log(self) -> None:
        """Drop SQLite's log of earlier pages, which may hold erased text."""
        if self.on_sqlite:
            with self._writer, self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._autocommitting.dispose()
        self.engine.dispose()


def _database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        path = make_private_directory(settings.home) / "teamlore.db"
        return URL.create("sqlite", database=str(path))
    url = make_url(settings.database_url)
    return url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        # Errors reach logs, and parameters are people's words.
        hide_parameters=True,
        json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        pool_use_lifo=True,
        **options,
    )


def _sqlite_engine(url: URL) -> Engine:
    path = Path(url.database or "")
    make_private_directory(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    arguments = {"timeout": _BUSY_SECONDS, "isolation_level": None}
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
    """On a new file this ignores the busy timeout, so two first starts need their own wait."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _postgresql_engine(url: URL, *, autocommit: bool = False) -> Engine:
    # PostgreSQL admits 100 connections by default, for all gateways and workers together.
    kept, more = (2, 0) if autocommit else (8, 4)
    arguments = {"connect_timeout": 5, "autocommit": autocommit}
    engine = _engine(url, connect_args=arguments, pool_size=kept, max_overflow=more)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'"
        )
        connection.execute("SET TIME ZONE 'UTC'")
        connection.commit()

    @event.listens_for(engine, "checkin")
    def note_use(_: object, entry: ConnectionPoolEntry) -> None:
        entry.info["used_at"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def ping_if_idle(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
        """`pool_pre_ping` would add a round trip to every transaction."""
        if time.monotonic() - entry.info.get("used_at", float("inf")) > _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise DisconnectionError from error

    return engine
