"""Read an export into a scratch database, so that it is known to be whole before it is used."""

import codecs
import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import MetaData, Table
from sqlalchemy.exc import IntegrityError

from teamlore.db.database import Database, Tx
from teamlore.errors import InvalidRequest, first_line
from teamlore.schema import migrate
from teamlore.settings import Settings
from teamlore.transfer.format import HEADER_KEY, NOT_EXPORTED, VERSION, column_value


@contextlib.contextmanager
def staged(lines: Iterable[bytes], settings: Settings, folder: Path) -> Iterator[Tx]:
    """The export's rows, upgraded to the current schema."""
    scratch = Database(settings.model_copy(update={"database_url": f"sqlite:///{folder}/rows.db"}))
    with contextlib.closing(scratch):
        records = _records(lines)
        migrate.upgrade(scratch, _schema_named_by(next(records, (0, {}))[1]))
        with scratch.write() as tx:
            _load(tx, records)
        migrate.upgrade(scratch)
        with scratch.read() as tx:
            yield tx


def _records(lines: Iterable[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    began = False
    for number, line in enumerate(lines, 1):
        if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        try:
            record = json.loads(line.decode(), parse_constant=int)
        except (ValueError, RecursionError):
            record = None
        if began and not isinstance(record, dict):
            raise _damaged(f"Line {number:,} is not a JSON object in UTF-8")
        yield number, record if isinstance(record, dict) else {}
        began = True


def _schema_named_by(header: dict[str, Any]) -> str:
    if type(header.get(HEADER_KEY)) is not int or not isinstance(header.get("schema"), str):
        raise InvalidRequest("This is not a teamlore export.", code="invalid_export")
    if header[HEADER_KEY] != VERSION or header["schema"] not in migrate.known_revisions():
        raise InvalidRequest(
            "A newer teamlore wrote this export. Upgrade the gateway.", code="export_too_new"
        )
    return str(header["schema"])


def _load(tx: Tx, records: Iterator[tuple[int, dict[str, Any]]]) -> None:
    found = MetaData()
    found.reflect(tx.connection())
    tables = found.tables.keys() - NOT_EXPORTED - {"alembic_version"}
    for count in itertools.count():
        number, record = next(records, (0, {}))
        if not number:
            raise _damaged("Its last line is missing, so it was cut off")
        if "end" in record:
            if record["end"] != count:
                raise _damaged(f"It holds {count:,} rows, and its last line gives another count")
            break
        name, row = record.get("table"), record.get("row")
        if not (isinstance(name, str) and name in tables and isinstance(row, dict)):
            raise _damaged(f"Line {number:,} is no row of a known table")
        _insert(tx, found.tables[name], row, number)
    if extra := next(records, None):
        raise _damaged(f"It goes on after its end, at line {extra[0]:,}. Import one file at a time")


def _insert(tx: Tx, table: Table, row: dict[str, Any], number: int) -> None:
    try:
        if odd := row.keys() ^ set(table.columns.keys()):
            raise ValueError(f"the field {min(odd)[:40]!r} is missing or unknown")
        values = {column.name: column_value(column, row[column.name]) for column in table.columns}
        tx.connection().execute(table.insert(), values)
    except (ValueError, OverflowError) as error:
        raise _damaged(f"In line {number:,}, {error}") from None
    except IntegrityError as error:
        cause = first_line(error.orig or error)
        raise _damaged(f"Line {number:,} does not fit the others ({cause})") from None


def _damaged(why: str) -> InvalidRequest:
    return InvalidRequest(
        f"The export is damaged. {why}. Nothing was imported.", code="invalid_export"
    )
