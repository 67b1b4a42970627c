"""Connections and transactions. Domain code takes a `Tx` and never commits."""

import contextlib
import itertools
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar, cast

from sqlalchemy import Executable, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from teamlore.db import engines
from teamlore.db.base import Base
from teamlore.db.clock import db_now
from teamlore.settings import Settings

Row = TypeVar("Row", bound=Base)
Value = TypeVar("Value")

_NOW = select(db_now())


def upsert(model: type[Base] | Table, on_sqlite: bool) -> postgresql.Insert | sqlite.Insert:
    """Start an INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(model) if on_sqlite else postgresql.insert(model)


def in_batches(values: Iterable[Value], size: int = 2_000) -> Iterator[list[Value]]:
    """Split values into lists, since both databases limit the parameters of one statement."""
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
        """Read the database's clock."""
        return self.connection().execute(_NOW).scalar_one()

    def get_cached(self, model: type[Row], row_id: int) -> Row:
        """Get a row that many others point to. It is read once, however often it is asked for."""
        # The identity map holds rows only weakly.
        if (model, row_id) not in self.info:
            self.info[model, row_id] = self.get_one(model, row_id)
        return cast(Row, self.info[model, row_id])

    def cache_rows(self, rows: Iterable[Any]) -> None:
        """Remember rows that are loaded already, so that `get_cached` need not read them."""
        for row in rows:
            self.info[type(row), row.id] = row

    def upsert(self, model: type[Base]) -> postgresql.Insert | sqlite.Insert:
        """Start an INSERT that takes an ON CONFLICT clause."""
        return upsert(model, self.on_sqlite)

    def execute_and_count(self, statement: Executable, **parameters: Any) -> int:
        """Run an INSERT, UPDATE or DELETE, and count the rows that it changed."""
        self.flush()
        return self.connection().execute(statement, parameters).rowcount

    def store_bytes(self) -> int:
        """Measure the whole database on disk."""
        if self.on_sqlite:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        else:
            query = "SELECT pg_database_size(current_database())"
        return int(self.connection().exec_driver_sql(query).scalar_one())

    def lock(self, name: str) -> None:
        """Exclude others that lock this name until the end. SQLite has one writer anyway."""
        if not self.on_sqlite:
            self.execute(select(func.pg_advisory_xact_lock(_lock_number(name))))

    def try_lock(self, name: str) -> bool:
        """Take the lock of this name if it is free, and say whether it was."""
        if self.on_sqlite:
            return True
        return bool(self.scalar(select(func.pg_try_advisory_xact_lock(_lock_number(name)))))


def _lock_number(name: str) -> int:
    return zlib.crc32(name.encode())


class Database:
    """The source of transactions, for SQLite and PostgreSQL alike."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url = engines.database_url(settings)
        self.on_sqlite = url.get_backend_name() == "sqlite"
        if self.on_sqlite:
            self.engine = engines.sqlite_engine(url)
            # Our SQLite connections commit each statement unless told to begin.
            self._autocommitting = self.engine
        else:
            self.engine = engines.postgresql_engine(url)
            self._autocommitting = engines.postgresql_engine(url, autocommit=True)
        self.on_jobs_queued: Callable[[], None] = lambda: None
        # SQLite's own wait polls with growing sleeps, so a busy writer could starve the others.
        self._writer = threading.Lock() if self.on_sqlite else contextlib.nullcontext()

    @contextlib.contextmanager
    def read(self) -> Iterator[Tx]:
        """Open a transaction that only reads."""
        with Tx(self) as tx:
            if self.on_sqlite:
                tx.connection().exec_driver_sql("BEGIN")
            yield tx

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Tx]:
        """Open a long read that sees one moment. It locks no row, so it may pause."""
        with self.read() as tx:
            if not self.on_sqlite:
                execute = tx.connection().exec_driver_sql
                execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                execute("SET LOCAL idle_in_transaction_session_timeout = '30min'")
            yield tx

    @contextlib.contextmanager
    def write(self) -> Iterator[Tx]:
        """Open a transaction that commits at the end, and then has its new jobs published."""
        with self._writer, Tx(self) as tx:
            if self.on_sqlite:
                # A read that later turns into a write fails at once if another writer came between.
                tx.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield tx
            tx.commit()
        if tx.queued_jobs:
            self.on_jobs_queued()

    def execute_autocommit(self, statement: Executable, **parameters: Any) -> Sequence[Any]:
        """Run one statement as a transaction of its own, and return its rows."""
        with self._writer, self._autocommitting.connect() as connection:
            return connection.execute(statement, parameters).all()

    def truncate_wal(self) -> None:
        """Drop SQLite's log of earlier pages, which may hold erased text."""
        if self.on_sqlite:
            with self._writer, self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._autocommitting.dispose()
        self.engine.dispose()
