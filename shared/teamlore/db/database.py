"""Connections and transactions. Domain code takes a `Tx` and never commits."""

import contextlib
import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Engine, Executable, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from teamlore.db.base import Base
from teamlore.db.clock import db_now
from teamlore.home import make_private_directory
from teamlore.settings import Settings

Row = TypeVar("Row", bound=Base)

_BUSY_SECONDS = 30
# A frozen process must not hold its row locks for ever.
_IDLE_TRANSACTION_SECONDS = 20


class Tx(Session):
    """One transaction."""

    def __init__(self, database: "Database") -> None:
        super().__init__(database.engine, expire_on_commit=False)
        self.settings = database.settings
        self.on_sqlite = database.on_sqlite
        # Set by the ledger, so that the jobs are published once this commits.
        self.queued_jobs = False

    def now(self) -> datetime:
        return self.execute(select(db_now())).scalar_one()

    def related(self, model: type[Row], row_id: int) -> Row:
        """A row that many others point to. It is read once, however often it is asked for."""
        row = self.get_one(model, row_id)
        # The identity map holds rows only weakly.
        self.info[model, row_id] = row
        return row

    def upsert(self, model: type[Base]) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return sqlite.insert(model) if self.on_sqlite else postgresql.insert(model)

    def rows_changed(self, statement: Executable) -> int:
        self.flush()
        return self.connection().execute(statement).rowcount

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
        self.on_jobs_queued: Callable[[], None] = lambda: None
        # SQLite's own wait polls with growing sleeps, so a busy writer could starve the others.
        self._writer = threading.Lock() if self.on_sqlite else contextlib.nullcontext()

    @contextlib.contextmanager
    def read(self) -> Iterator[Tx]:
        with Tx(self) as tx:
            if self.on_sqlite:
                tx.connection().exec_driver_sql("BEGIN")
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

    def close(self) -> None:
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
        pool_size=8,
        max_overflow=32,
        pool_use_lifo=True,
        **options,
    )


def _sqlite_engine(url: URL) -> Engine:
    path = Path(url.database or "")
    make_private_directory(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    engine = _engine(url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _switch_to_wal(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")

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


def _postgresql_engine(url: URL) -> Engine:
    engine = _engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 5})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'"
        )
        connection.execute("SET TIME ZONE 'UTC'")
        connection.commit()

    return engine
