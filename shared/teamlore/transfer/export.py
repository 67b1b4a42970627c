"""Write a store out. The same data gives the same bytes, on either database."""

from collections.abc import Generator, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Table, Text

from teamlore.common.export_lines import HEADER_KEY
from teamlore.db.database import Database, Tx
from teamlore.jobs.models import Job, JobStatus
from teamlore.jobs.payloads import Embed
from teamlore.schema.migrate import revision_of
from teamlore.transfer import private_rows
from teamlore.transfer.format import VERSION, Row, as_line, exported_tables

_ROWS_FETCHED_AT_ONCE = 20
# A page ends at whichever of these it reaches first.
_PAGE_ROWS = 200
_PAGE_CHARS = 4_000_000


def export(database: Database, reader: str = "") -> Generator[bytes, None, None]:
    """Yield the lines of the store as it was at one moment, however long the reader takes.

    Of the private conversations, it has only the reader's own.
    """
    with database.snapshot() as tx:
        yield as_line({HEADER_KEY: VERSION, "schema": revision_of(tx)})
        count = 0
        for table in exported_tables():
            for rows in pages(tx, table, private_rows.readable_by(reader, table)):
                count += len(rows)
                yield b"".join(as_line({"table": table.name, "row": row}) for row in rows)
        yield as_line({"end": count})


def pages(tx: Tx, table: Table, *conditions: ColumnElement[bool]) -> Iterator[list[Row]]:
    """Read a table's rows as they are exported, in the order of its primary key."""
    is_jobs = table.name == Job.__tablename__
    order = [_in_byte_order(tx, column) for column in table.primary_key]
    statement = table.select().where(*conditions).order_by(*order)
    statement = statement.execution_options(yield_per=_ROWS_FETCHED_AT_ONCE)
    if is_jobs:
        # Embed jobs are left out, because an import submits new ones as it indexes the text.
        statement = statement.where(Job.kind != Embed.kind)
    page = []
    page_chars = 0
    for stored in tx.connection().execute(statement).mappings():
        row = dict(stored)
        if is_jobs:
            _clear_run_state(row)
        page.append(row)
        page_chars += sum(len(value) for value in row.values() if isinstance(value, str))
        if len(page) == _PAGE_ROWS or page_chars >= _PAGE_CHARS:
            yield page
            page = []
            page_chars = 0
    if page:
        yield page


def _in_byte_order(tx: Tx, column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Make PostgreSQL sort text as SQLite does, and not by its locale."""
    if isinstance(column.type, Text) and not tx.on_sqlite:
        return column.collate("C")
    return column


def _clear_run_state(job: Row) -> None:
    """Clear a job's lease and publishing state, which mean nothing to another store."""
    if job["status"] == JobStatus.RUNNING:
        job["status"] = JobStatus.QUEUED
    job["lease_expires_at"] = None
    job["republish_at"] = None
    job["publishes"] = 0
