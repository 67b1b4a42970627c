"""The lines of an export: a header, one line for each row, and a count of those at the end.

The header names the schema that the rows follow. An import upgrades them with the database's own
migrations, so a change of schema needs no new format.
"""

import base64
import json
from datetime import UTC, datetime
from functools import cache
from typing import Any, get_type_hints

from sqlalchemy import JSON, Column, Table
from sqlalchemy.orm import Mapped

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.db.base import Base, ForgivingJson
from teamlore.memories.details import MemoryDetails
from teamlore.schema import tables

VERSION = 1
_MAX_INTEGER = 2**63 - 1

# A table's row, by the names of its columns.
Row = dict[str, Any]

# These tables are rebuilt from the others, or describe running processes.
NOT_EXPORTED = frozenset(
    "chunks claim_keys embedding_progress index_totals line_postings postings providers "
    "sign_ins store ticks totals workers".split()
)


def exported_tables() -> list[Table]:
    """List the tables of an export. Each comes after those that it refers to."""
    return [table for table in tables.metadata.sorted_tables if table.name not in NOT_EXPORTED]


def as_line(record: JsonObject) -> bytes:
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=_as_json)
    return text.encode() + b"\n"


def column_value(column: Column[Any], value: Any) -> Any:
    """Turn an exported value into what its column holds.

    It raises `ValueError` for a value of the wrong type, which SQLite would not refuse.
    """
    if value is None and column.nullable:
        return None
    if isinstance(column.type, JSON | ForgivingJson):
        if type(value) in _containers_of(column.table.name, column.name):
            return value
        raise _wrong_type(column)

    # `type(...) is`, because `isinstance` would accept True as an int.
    column_type = column.type.python_type
    if type(value) is str:
        return _from_text(column, value)
    if type(value) is int and column_type is float:
        return value
    if type(value) is not column_type:
        raise _wrong_type(column)
    if column_type is int and abs(value) > _MAX_INTEGER:
        raise _wrong_type(column)
    return value


@cache
def _containers_of(table_name: str, column_name: str) -> tuple[type, ...]:
    """Say whether a JSON column holds a list or an object, as its model declares it."""
    for mapper in Base.registry.mappers:
        if mapper.class_.__tablename__ != table_name:
            continue
        declared = get_type_hints(mapper.class_).get(column_name)
        if declared == Mapped[list[str]]:
            return (list,)
        if declared in (Mapped[JsonObject], Mapped[JsonObject | None]):
            return (dict,)
    # Such as a column that only an older schema has.
    return (dict, list)


def _from_text(column: Column[Any], text: str) -> str | datetime | bytes:
    column_type = column.type.python_type
    if column_type is str:
        return storable(text)
    if column_type is bytes:
        return base64.b64decode(text, validate=True)
    if column_type is datetime:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    raise _wrong_type(column)


def _wrong_type(column: Column[Any]) -> ValueError:
    return ValueError(f"{column.name} has a value of the wrong type")


def _as_json(value: datetime | bytes | MemoryDetails) -> object:
    if isinstance(value, MemoryDetails):
        return value.as_stored()
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    return base64.b64encode(value).decode()
