"""Import an export, whole or not at all."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field
from sqlalchemy import Table, func, select
from sqlalchemy.exc import IntegrityError

from teamlore.access import audit_log
from teamlore.access.principal import Principal
from teamlore.common.shapes import Shape
from teamlore.db.database import Database, Tx, upsert
from teamlore.erasure import copies
from teamlore.errors import Conflict, first_line
from teamlore.evidence import forgotten
from teamlore.evidence.models import Session
from teamlore.scopes.models import Scope
from teamlore.spend import budgets
from teamlore.transfer import still_erased
from teamlore.transfer.export import pages
from teamlore.transfer.format import exported_tables
from teamlore.transfer.indexing import index_rows, is_searched
from teamlore.transfer.merge import Merge
from teamlore.transfer.staging import staged
from teamlore.transfer.taken_back import Retracted

Mode = Literal["restored", "merged"]


class Imported(Shape):
    mode: Mode
    # By table: how many rows were added.
    added: dict[str, int]
    retracted: Retracted = Field(default_factory=Retracted)
    warnings: list[str] = Field(default_factory=list)


def import_lines(
    database: Database, lines: Iterable[bytes], scratch: Path, by: Principal | None = None
) -> Imported:
    """Import an export. An empty store becomes a copy, and any other gains what it lacks."""
    try:
        with staged(lines, database.settings, scratch) as export:
            erased_digests = still_erased.erase_strings(database, export)
            with database.write(locks_time_out=False) as tx:
                still_erased.erase_newer_strings(tx, export, erased_digests)
                has_forgotten_any = bool(forgotten.list_sessions(tx))
                with export.read() as source:
                    imported, chunk_ids = _import(source, tx)
                # A merge can erase. A restore cannot, and gives an exact copy.
                if by and imported.mode == "merged":
                    audit_log.record(tx, by, "import")
    except IntegrityError as error:
        raise Conflict(
            f"The export contradicts this store ({first_line(error.orig or error)}). "
            "Nothing was imported.",
            code="import_conflict",
        ) from None
    # Any other restore erases nothing, and keeps even the vectors that no text uses.
    if imported.mode == "merged" or has_forgotten_any:
        imported.warnings += copies.drop(database, None, chunk_ids)
    return imported


def _import(source: Tx, tx: Tx) -> tuple[Imported, list[int]]:
    """Restore or merge. Also return the chunks that retractions have removed."""
    # Every write needs a scope, so an empty store stays empty until this commits.
    tx.lock("scopes")
    if tx.scalar(select(Scope.id).limit(1)) is None:
        imported = Imported(mode="restored", added=_gains(_restore(source, tx)))
        chunk_ids = []
    else:
        merge = Merge(source, tx)
        added = _gains(merge.run())
        imported = Imported(mode="merged", added=added, retracted=merge.taking_back.retracted)
        chunk_ids = merge.taking_back.chunk_ids
    budgets.release_outdated(tx)
    # Wakes the dispatcher after the commit, since queued jobs may have been imported.
    tx.queued_jobs = True
    return imported, chunk_ids


def _gains(added: Counter[str]) -> dict[str, int]:
    return {table: count for table, count in added.items() if count > 0}


def _restore(source: Tx, tx: Tx) -> Counter[str]:
    """Copy every row with its id, and count the rows by table."""
    forgotten_before = forgotten.list_sessions(tx)
    added: Counter[str] = Counter()
    for table in exported_tables():
        # A store with no scopes can hold rows such as caps and tokens. They are kept on a conflict.
        insert = upsert(table, tx.on_sqlite).on_conflict_do_nothing().returning(*table.primary_key)
        for rows in pages(source, table):
            inserted = tx.connection().execute(insert, rows).all()
            added[table.name] += len(inserted)
            if is_searched(table.name):
                index_rows(tx, table.name, [row["id"] for row in rows])
        if added[table.name] and not tx.on_sqlite:
            _advance_sequence(tx, table)
    session_ids = set(tx.scalars(select(Session.id)))
    added.subtract(still_erased.purge_again(tx, forgotten_before, session_ids, ()))
    return added


def _advance_sequence(tx: Tx, table: Table) -> None:
    """Move PostgreSQL's id sequence past the imported ids, so that new rows do not collide."""
    serial = table.autoincrement_column
    if serial is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        tx.execute(select(func.setval(sequence, func.max(serial))))
