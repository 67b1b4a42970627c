"""Import an export, whole or not at all."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from teamlore.common.shapes import Shape
from teamlore.db.database import Database, Tx, upsert
from teamlore.errors import Conflict, first_line
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.transfer.export import pages
from teamlore.transfer.format import exported_tables
from teamlore.transfer.indexing import index_rows
from teamlore.transfer.merge import Merge
from teamlore.transfer.staging import staged


class Imported(Shape):
    mode: Literal["restored", "merged"]
    # Rows, by table.
    added: dict[str, int]


def import_lines(database: Database, lines: Iterable[bytes], scratch: Path) -> Imported:
    """An empty store becomes a copy. Any other gains what it lacks."""
    try:
        with staged(lines, database.settings, scratch) as source, database.write() as tx:
            # Every write needs a scope, so an empty store stays empty until this commits.
            tx.lock("scopes")
            is_empty = tx.scalar(select(Scope.id).limit(1)) is None
            added = _restore(source, tx) if is_empty else Merge(source, tx).run()
            budgets.release_outdated(tx)
            tx.queued_jobs = True
    except IntegrityError as error:
        raise Conflict(
            f"The export contradicts this store ({first_line(error.orig or error)}). "
            "Nothing was imported.",
            code="import_conflict",
        ) from None
    return Imported(mode="restored" if is_empty else "merged", added=dict(+added))


def _restore(source: Tx, tx: Tx) -> Counter[str]:
    added: Counter[str] = Counter()
    for table in exported_tables():
        # Only caps and tokens can be here already, and they stand.
        insert = upsert(table, tx.on_sqlite).on_conflict_do_nothing().returning(*table.primary_key)
        for rows in pages(source, table):
            added[table.name] += len(tx.connection().execute(insert, rows).all())
            index_rows(tx, table.name, rows)
        serial = table.autoincrement_column
        if serial is not None and added[table.name] and not tx.on_sqlite:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            tx.execute(select(func.setval(sequence, func.max(serial))))
    return added
