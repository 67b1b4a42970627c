"""Connections and transactions. Domain code takes a `Tx` and never commits."""

import contextlib
import itertools
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar, cast

from sqlalchemy import Executable, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from teamlore.db import contention, engines
from teamlore.db.base import Base
from teamlore.db.clock import db_now
from teamlore.settings import Settings

Row = TypeVar("Row", bound=Base)
Value = TypeVar("Value")

_NOW = select(db_now())
# How long a snapshot may sit idle, as an export does while a slow client reads.
_SNAPSHOT_IDLE_TIMEOUT = "30min"


def upsert(model: type[Base] | Table, on_sqlite: bool) -> postgresql.Insert | sqlite.Insert:
    """Start an INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(model) if on_sqlite else postgresql.insert(model)


def in_batches(values: Iterable[Value], size: int = 2_000) -> Iterator[list[Value]]:
    """Split values into lists, since both databases limit the parameters of one statement."""
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


class DeferredWrites(Protocol):
    """Writes that a transaction collects and makes last, so that it holds their locks briefly."""

    def write(self, tx: "Tx") -> None: ...


Deferred = TypeVar("Deferred", bound=DeferredWrites)


class Tx(Session):
    """One transaction."""

    def __init__(self, database: "Database") -> None:
        # `close_resets_only=False` makes use after close an error. It would leak a connection.
        super().__init__(database.engine, expire_on_commit=False, close_resets_only=False)
        self.settings = database.settings
        self.on_sqlite = database.on_sqlite
        # Set by `jobs.ledger`, so that the jobs are published once this commits.
        self.queued_jobs = False
        self._changes_at_start = 0
        self._deferred: dict[type, DeferredWrites] = {}

    def deferred(self, kind: type[Deferred]) -> Deferred:
        """Get this transaction's deferred writes of one kind. A savepoint does not undo them."""
        if kind not in self._deferred:
            self._deferred[kind] = kind()
        return cast(Deferred, self._deferred[kind])

    def commit(self) -> None:
        self.flush()
        for writes in self._deferred.values():
            writes.write(self)
        self._deferred.clear()
        super().commit()

    def rollback(self) -> None:
        self._deferred.clear()
        super().rollback()

    def begin_on_sqlite(self) -> None:
        """Begin to write. After a plain BEGIN, a write fails if a commit followed our read."""
        self.connection().exec_driver_sql("BEGIN IMMEDIATE")
        self._changes_at_start = self._sqlite_changes()

    def has_written(self) -> bool:
        """Say whether this write transaction has changed a row, or on PostgreSQL locked one."""
        self.flush()
        if self.on_sqlite:
            return self._sqlite_changes() != self._changes_at_start
        return self.scalar(select(func.txid_current_if_assigned())) is not None

    def _sqlite_changes(self) -> int:
        return int(self.connection().connection.total_changes)

    def now(self) -> datetime:
        """Read the database's clock."""
        return self.connection().execute(_NOW).scalar_one()

    def get_cached(self, model: type[Row], row_id: int) -> Row:
        """Get a row that many others point to. It is read once, however often it is asked for."""
        # SQLAlchemy's identity map holds rows only weakly, so keep them in the session's `info`.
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
        """Take a named lock until the transaction ends. SQLite has one writer, and needs none."""
        if not self.on_sqlite:
            self.execute(select(func.pg_advisory_xact_lock(_advisory_lock_id(name))))

    def lock_shared(self, name: str) -> None:
        """Share a named lock with others until the transaction ends. It keeps `lock` waiting."""
        if not self.on_sqlite:
            self.execute(select(func.pg_advisory_xact_lock_shared(_advisory_lock_id(name))))

    def try_lock(self, name: str) -> bool:
        """Take a named lock if it is free, without waiting. Return whether it was taken."""
        if self.on_sqlite:
            return True
        return bool(self.scalar(select(func.pg_try_advisory_xact_lock(_advisory_lock_id(name)))))


def _advisory_lock_id(name: str) -> int:
    return zlib.crc32(name.encode())


class _ThreadCounts(threading.local):
    commits = 0


class Database:
    """The source of transactions, for SQLite and PostgreSQL alike."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url = engines.database_url(settings)
        self.on_sqlite = url.get_backend_name() == "sqlite"
        if self.on_sqlite:
            self.engine = engines.sqlite_engine(url)
            # Our SQLite connections commit each statement unless told to begin.
            self._autocommit_engine = self.engine
            self._probe_engine = engines.sqlite_engine(url)
        else:
            self.engine = engines.postgresql_engine(url)
            self._autocommit_engine = engines.postgresql_engine(url, autocommit=True)
            # Only a worker's claims use this pool, so in a gateway it is free.
            self._probe_engine = self._autocommit_engine
        # Called after a commit that queued jobs. The publisher replaces it to be woken.
        self.on_jobs_queued: Callable[[], None] = lambda: None
        # Threads queue here, because SQLite's busy handler polls and can starve a waiting writer.
        self._write_lock = threading.Lock()
        self._this_thread = _ThreadCounts()

    @property
    def commits_by_this_thread(self) -> int:
        """How many write transactions the calling thread has committed."""
        return self._this_thread.commits

    def probe(self) -> None:
        """Raise unless the database answers. No transaction can take the connection for this."""
        with self._probe_engine.connect() as connection:
            connection.execute(_NOW)

    @contextlib.contextmanager
    def read(self) -> Iterator[Tx]:
        """Open a transaction that only reads."""
        with Tx(self) as tx:
            if self.on_sqlite:
                tx.connection().exec_driver_sql("BEGIN")
            yield tx

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Tx]:
        """Open a long read of one consistent snapshot. It locks no rows, so it may sit idle."""
        with self.read() as tx:
            if not self.on_sqlite:
                execute = tx.connection().exec_driver_sql
                execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                execute(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{_SNAPSHOT_IDLE_TIMEOUT}'"
                )
            yield tx

    @contextlib.contextmanager
    def write(self, *, locks_time_out: bool = True) -> Iterator[Tx]:
        """Open a transaction that commits at the end, and then has its new jobs published.

        Work that cannot be tried again, such as a migration, turns `locks_time_out` off.
        """
        with self._sqlite_writer_lock(times_out=locks_time_out), Tx(self) as tx:
            if self.on_sqlite:
                tx.begin_on_sqlite()
            elif not locks_time_out:
                tx.connection().exec_driver_sql("SET LOCAL lock_timeout = 0")
            yield tx
            tx.commit()
        self._this_thread.commits += 1
        if tx.queued_jobs:
            self.on_jobs_queued()

    def execute_autocommit(self, statement: Executable, **parameters: Any) -> Sequence[Any]:
        """Run one statement as a transaction of its own, and return its rows."""
        with self._sqlite_writer_lock(), self._autocommit_engine.connect() as connection:
            return connection.execute(statement, parameters).all()

    def truncate_wal(self) -> None:
        """Empty SQLite's write-ahead log, which may hold erased text."""
        if self.on_sqlite:
            with self._write_lock, self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._probe_engine.dispose()
        self._autocommit_engine.dispose()
        self.engine.dispose()

    @contextlib.contextmanager
    def _sqlite_writer_lock(self, *, times_out: bool = True) -> Iterator[None]:
        if not self.on_sqlite:
            yield
            return
        if not times_out:
            self._write_lock.acquire()
        elif not self._write_lock.acquire(timeout=contention.LOCK_TIMEOUT_SECONDS):
            raise contention.LockTimeout
        try:
            yield
        finally:
            self._write_lock.release()
