"""The lines of an export: a header, one line for each row, and a count of those at the end.

The header names the schema that the rows follow. An import upgrades them with the database's own
migrations, so a change of schema needs no new format.
"""

import base64
import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, Column, Table

from teamlore.common.text import storable
from teamlore.db.base import ForgivingJson
from teamlore.memories.details import MemoryDetails
from teamlore.schema import tables

VERSION = 1
HEADER_KEY = "teamloreExport"

# Built again from the rest, or about running processes.
NOT_EXPORTED = frozenset(
    "chunks claim_keys embedding_progress index_totals postings providers sign_ins store "
    "ticks totals workers".split()
)


def exported_tables() -> list[Table]:
    """Each comes after those that it refers to."""
    return [table for table in tables.metadata.sorted_tables if table.name not in NOT_EXPORTED]


def as_line(record: dict[str, Any]) -> bytes:
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=_as_json)
    return text.encode() + b"\n"


def column_value(column: Column[Any], given: Any) -> Any:
    """Raises `ValueError` for what the column cannot hold, which SQLite would not refuse."""
    if given is None and column.nullable:
        return None
    kind = dict if isinstance(column.type, JSON | ForgivingJson) else column.type.python_type
    if kind is datetime and isinstance(given, str):
        moment = datetime.fromisoformat(given)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    if kind is bytes and isinstance(given, str):
        return base64.b64decode(given, validate=True)
    alike = {dict: (dict, list), float: (float, int)}.get(kind, (kind,))
    if type(given) not in alike or (kind is int and abs(given) >= 2**63):
        raise ValueError(f"{column.name} has a value of the wrong type")
    return storable(given) if kind is str else given


def _as_json(value: datetime | bytes | MemoryDetails) -> object:
    if isinstance(value, MemoryDetails):
        return value.as_stored()
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    return base64.b64encode(value).decode()
