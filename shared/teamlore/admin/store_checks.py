"""Check that the store can be read and written: quickly for `status`, and in full for `doctor`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from sqlalchemy import event, func, select
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from teamlore.common import storage_faults
from teamlore.common.storage_faults import READ_ONLY, STORE_DAMAGED
from teamlore.db.database import Database
from teamlore.errors import Unavailable
from teamlore.schema import tables

# `wait` asks for the status many times a second. A sound store is checked only this often.
_TRUST_SECONDS = 2


@dataclass
class _History:
    """What this process has seen of one store."""

    # The codes of the faults that its statements have met.
    faults: set[str] = field(default_factory=set)
    # By the monotonic clock.
    trusted_until: float = 0


_histories: WeakKeyDictionary[Database, _History] = WeakKeyDictionary()


def watch(database: Database) -> None:
    """Remember the faults that any statement meets, since a quick check cannot find them all."""
    history = _histories.setdefault(database, _History())

    @event.listens_for(database.engine, "handle_error")
    def remember(context: ExceptionContext) -> None:
        if fault := storage_faults.behind(context.original_exception):
            history.faults.add(fault.code)


def find_fault(database: Database) -> Unavailable | None:
    """Check the store quickly. Damage that was met stays reported until the process ends."""
    history = _histories.setdefault(database, _History())
    if STORE_DAMAGED in history.faults:
        return storage_faults.error_for(STORE_DAMAGED)
    if not history.faults and time.monotonic() < history.trusted_until:
        return None

    try:
        _check_quickly(database, has_had_fault=bool(history.faults))
    except (DBAPIError, OSError, Unavailable) as error:
        return _fault_behind(error)
    history.faults.clear()
    history.trusted_until = time.monotonic() + _TRUST_SECONDS
    return None


def check_fully(database: Database) -> None:
    """Read every page of a SQLite file, or try a write on PostgreSQL. Raises at a fault."""
    if not database.on_sqlite:
        _write_temporary_table(database)
        return
    with database.read() as tx:
        # The argument stops it at the first problem.
        verdict = tx.connection().exec_driver_sql("PRAGMA quick_check(1)").scalar()
    if verdict != "ok":
        raise storage_faults.error_for(STORE_DAMAGED)


def write_beside_sqlite_file(database: Database) -> None:
    """Raise `OSError` unless the database's files could grow."""
    path = Path(database.engine.url.database or "")
    # A limit on the size of files stops the largest one first.
    sizes = [file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists()]
    storage_faults.try_writing(path.parent, beyond=max(sizes, default=0))


def _check_quickly(database: Database, *, has_had_fault: bool) -> None:
    _read_each_table(database)
    if database.on_sqlite:
        write_beside_sqlite_file(database)
        return
    _require_writable_server(database)
    # A real write costs the server more, so it is tried only to see whether a fault is over.
    if has_had_fault:
        _write_temporary_table(database)


def _fault_behind(error: Exception) -> Unavailable:
    if isinstance(error, PermissionError):
        return storage_faults.error_for(READ_ONLY)
    fault = storage_faults.behind(error)
    if fault is None:
        raise error
    return fault


def _read_each_table(database: Database) -> None:
    """Read the first row of each table, in one statement."""
    # Otherwise SQLite would answer from an index, and not touch the table.
    hint = "NOT INDEXED" if database.on_sqlite else ""
    reads = [f'(SELECT 1 FROM "{name}" {hint} LIMIT 1)' for name in tables.metadata.tables]
    with database.read() as tx:
        tx.connection().exec_driver_sql(f"SELECT {', '.join(reads)}").one()


def _require_writable_server(database: Database) -> None:
    with database.read() as tx:
        is_read_only = tx.scalar(select(func.current_setting("transaction_read_only"))) == "on"
    if is_read_only:
        raise storage_faults.error_for(READ_ONLY)


def _write_temporary_table(database: Database) -> None:
    """Write about 64 KB, where the role may. The transaction is rolled back."""
    may_write = select(func.has_database_privilege(func.current_database(), "TEMPORARY"))
    with database.read() as tx:
        if tx.scalar(may_write):
            tx.connection().exec_driver_sql(
                "CREATE TEMPORARY TABLE room_check AS SELECT generate_series(1, 2000)"
            )
