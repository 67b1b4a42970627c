"""Write a store out. The same data gives the same bytes, on either database."""

from collections.abc import Generator, Iterator
from typing import Any

from sqlalchemy import Table, Text

from teamlore.db.database import Database, Tx
from teamlore.jobs.kinds import Embed
from teamlore.jobs.models import Job, JobStatus
from teamlore.schema.migrate import revision_of
from teamlore.transfer.format import HEADER_KEY, VERSION, as_line, exported_tables

_ROWS_AT_ONCE = 200


def export(database: Database) -> Generator[bytes, None, None]:
    """The store as it was at one moment, however long the reader takes."""
    with database.snapshot() as tx:
        yield as_line({HEADER_KEY: VERSION, "schema": revision_of(tx)})
        count = 0
        for table in exported_tables():
            for rows in pages(tx, table):
                count += len(rows)
                yield b"".join(as_line({"table": table.name, "row": row}) for row in rows)
        yield as_line({"end": count})


def pages(tx: Tx, table: Table) -> Iterator[list[dict[str, Any]]]:
    order = [
        column.collate("C") if isinstance(column.type, Text) and not tx.on_sqlite else column
        for column in table.primary_key
    ]
    statement = table.select().order_by(*order).execution_options(yield_per=_ROWS_AT_ONCE)
    are_jobs = table.name == Job.__tablename__
    if are_jobs:
        # Indexing the imported text asks for these again.
        statement = statement.where(Job.kind != Embed.kind)
    for rows in tx.connection().execute(statement).mappings().partitions(_ROWS_AT_ONCE):
        yield [_off_its_worker(dict(row)) if are_jobs else dict(row) for row in rows]


def _off_its_worker(job: dict[str, Any]) -> dict[str, Any]:
    status = JobStatus.QUEUED if job["status"] == JobStatus.RUNNING else job["status"]
    return job | {"status": status, "lease_expires_at": None, "republish_at": None, "publishes": 0}
