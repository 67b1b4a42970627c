"""Import an export, whole or not at all."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from sqlalchemy import Table, func, select
from sqlalchemy.exc import IntegrityError

from teamlore.common.shapes import Shape
from teamlore.db.database import Database, Tx, upsert
from teamlore.errors import Conflict, first_line
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.transfer.export import pages
from teamlore.transfer.format import exported_tables
from teamlore.transfer.indexing import index_rows, is_searched
from teamlore.transfer.merge import Merge
from teamlore.transfer.staging import staged

Mode = Literal["restored", "merged"]


class Imported(Shape):
    mode: Mode
    # By table: how many rows were added.
    added: dict[str, int]


def import_lines(database: Database, lines: Iterable[bytes], scratch: Path) -> Imported:
    """Import an export. An empty store becomes a copy, and any other gains what it lacks."""
    try:
        with staged(lines, database.settings, scratch) as source, database.write() as tx:
            # Every write needs a scope, so an empty store stays empty until this commits.
            tx.lock("scopes")
            is_empty = tx.scalar(select(Scope.id).limit(1)) is None
            added = _restore(source, tx) if is_empty else Merge(source, tx).run()
            budgets.release_outdated(tx)
            # Wakes the dispatcher after the commit, since queued jobs may have been imported.
            tx.queued_jobs = True
    except IntegrityError as error:
        raise Conflict(
            f"The export contradicts this store ({first_line(error.orig or error)}). "
            "Nothing was imported.",
            code="import_conflict",
        ) from None
    mode: Mode = "restored" if is_empty else "merged"
    return Imported(mode=mode, added={table: count for table, count in added.items() if count > 0})


def _restore(source: Tx, tx: Tx) -> Counter[str]:
    """Copy every row with its id, and count the rows by table."""
    added: Counter[str] = Counter()
    for table in exported_tables():
        # A store with no scopes can hold only caps and tokens. Those are kept on a conflict.
        insert = upsert(table, tx.on_sqlite).on_conflict_do_nothing().returning(*table.primary_key)
        for rows in pages(source, table):
            inserted = tx.connection().execute(insert, rows).all()
            added[table.name] += len(inserted)
            if is_searched(table.name):
                index_rows(tx, table.name, [row["id"] for row in rows])
        if added[table.name] and not tx.on_sqlite:
            _advance_sequence(tx, table)
    return added


def _advance_sequence(tx: Tx, table: Table) -> None:
    """Move PostgreSQL's id sequence past the imported ids, so that new rows do not collide."""
    serial = table.autoincrement_column
    if serial is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        tx.execute(select(func.setval(sequence, func.max(serial))))
