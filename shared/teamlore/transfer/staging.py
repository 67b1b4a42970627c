"""Read an export into a scratch database, so that it is known to be whole before it is used."""

import codecs
import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import MetaData, Table
from sqlalchemy.exc import IntegrityError

from teamlore.blame.models import LineEdit
from teamlore.common.export_lines import HEADER_KEY, damaged_export, not_an_export
from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import Written
from teamlore.db.database import Database, Tx
from teamlore.errors import InvalidRequest, first_line
from teamlore.memories.details import MemoryDetails
from teamlore.schema import migrate
from teamlore.settings import Settings
from teamlore.transfer.format import NOT_EXPORTED, VERSION, Row, column_value

_TABLES_WITH_MEMORY_DETAILS = ("memories", "memory_versions", "proposals")
_MAX_NAME_CHARS = 40


class _Line(NamedTuple):
    number: int
    # None if the line holds no JSON object.
    record: JsonObject | None


@contextlib.contextmanager
def staged(lines: Iterable[bytes], settings: Settings, folder: Path) -> Iterator[Database]:
    """Load the export into a database in this folder, and bring it to the current schema."""
    scratch_settings = settings.model_copy(update={"database_url": f"sqlite:///{folder}/rows.db"})
    scratch = Database(scratch_settings)
    with contextlib.closing(scratch):
        parsed = _parse_lines(lines)
        header = next(parsed, None)
        # Load the rows at the schema that they were exported from, and then migrate them.
        migrate.upgrade(scratch, _schema_named_by(header))
        with scratch.write() as tx:
            _load(tx, parsed)
        migrate.upgrade(scratch)
        yield scratch


def _parse_lines(lines: Iterable[bytes]) -> Iterator[_Line]:
    """Parse each line that is not blank."""
    for number, line in enumerate(lines, 1):
        text = line.removeprefix(codecs.BOM_UTF8).strip()
        if text:
            yield _Line(number, _parse_object(text))


def _parse_object(text: bytes) -> JsonObject | None:
    try:
        # NaN and Infinity are not JSON. They are passed to `int`, which raises ValueError.
        value = json.loads(text.decode(), parse_constant=int)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _schema_named_by(header: _Line | None) -> str:
    fields = header.record if header and header.record else {}
    version = fields.get(HEADER_KEY)
    schema = fields.get("schema")
    if type(version) is not int or not isinstance(schema, str):
        raise not_an_export()
    if version != VERSION or schema not in migrate.known_revisions():
        raise InvalidRequest(
            "A newer teamlore wrote this export. Upgrade the gateway.", code="export_too_new"
        )
    return schema


def _load(tx: Tx, lines: Iterator[_Line]) -> None:
    """Insert the rows that follow the header, and check the last line's count."""
    tables = _exported_tables_of(tx)
    for row_count, line in enumerate(lines):
        record = _record_of(line)
        if "end" in record:
            _check_end(record["end"], row_count, lines)
            return
        name = record.get("table")
        row = record.get("row")
        if not (isinstance(name, str) and name in tables and isinstance(row, dict)):
            raise damaged_export(f"Line {line.number:,} is no row of a known table")
        _insert(tx, tables[name], row, line.number)
    raise damaged_export("Its last line is missing, so it was cut off")


def _exported_tables_of(tx: Tx) -> dict[str, Table]:
    """Read the tables from the database itself, since its schema may be an older one."""
    metadata = MetaData()
    metadata.reflect(tx.connection())
    left_out = NOT_EXPORTED | {"alembic_version"}
    return {name: table for name, table in metadata.tables.items() if name not in left_out}


def _record_of(line: _Line) -> JsonObject:
    if line.record is None:
        raise damaged_export(f"Line {line.number:,} is not a JSON object in UTF-8")
    return line.record


def _check_end(stated_count: object, row_count: int, rest: Iterator[_Line]) -> None:
    if stated_count != row_count:
        raise damaged_export(f"It holds {row_count:,} rows, and its last line gives another count")
    extra = next(rest, None)
    if extra:
        raise damaged_export(
            f"It goes on after its end, at line {extra.number:,}. Import one file at a time"
        )


def _insert(tx: Tx, table: Table, row: Row, line_number: int) -> None:
    try:
        tx.connection().execute(table.insert(), _column_values(table, row))
    except (ValueError, OverflowError) as error:
        raise damaged_export(f"In line {line_number:,}, {error}") from None
    except IntegrityError as error:
        cause = first_line(error.orig or error)
        raise damaged_export(f"Line {line_number:,} does not fit the others ({cause})") from None


def _column_values(table: Table, row: Row) -> Row:
    missing_or_unknown = set(row).symmetric_difference(table.columns.keys())
    if missing_or_unknown:
        first_name = min(missing_or_unknown)
        name = first_name[:_MAX_NAME_CHARS]
        raise ValueError(f"the field {name!r} is missing or unknown")
    if table.name in _TABLES_WITH_MEMORY_DETAILS and row.get("details"):
        try:
            MemoryDetails.model_validate(row["details"])
        except ValidationError:
            raise ValueError("details has a value of the wrong type") from None
    if table.name == LineEdit.__tablename__:
        try:
            Written.model_validate(row["written"])
        except ValidationError:
            raise ValueError("written has a value of the wrong type") from None
    return {column.name: column_value(column, row[column.name]) for column in table.columns}
