"""Find the rows that hold a string. This only reads, so a preview takes no lock.

Every row is read into Python, because the two databases fold case and escape JSON differently.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, Table, null, select

from teamlore.common import erased_spellings, leaked_text
from teamlore.common.erased_spellings import ErasedSpelling
from teamlore.common.leaked_text import LeakedText
from teamlore.db.base import Base
from teamlore.db.database import Tx
from teamlore.erasure.text.columns import DELETED, REWRITTEN
from teamlore.evidence.models import Event, Session
from teamlore.memories.details import MemoryDetails
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.review.models import Proposal

_ROWS_PER_FETCH = 500


class Hit(NamedTuple):
    """A row that holds the string."""

    table: Table
    # By column: its primary key.
    identity: dict[str, Any]
    # None for a row of the whole team.
    scope_id: int | None
    # By column: the values that are to replace those with the string.
    changes: dict[str, Any]


class _Row(NamedTuple):
    table: Table
    identity: dict[str, Any]
    scope_id: int | None
    # By column, as JSON values.
    texts: dict[str, Any]


def find(tx: Tx, leaked: LeakedText) -> list[Hit]:
    """List the rows of every scope that hold the string."""
    new_keys = _keys_made_from(tx, leaked)

    def erase(text: str) -> str:
        for old_key, new_key in new_keys.items():
            text = text.replace(old_key, new_key)
        return leaked.erase_from(text)

    hits = []
    for row in _every_row(tx):
        changes = {}
        for column, value in row.texts.items():
            erased = leaked_text.in_every_string(value, erase)
            if erased != value:
                changes[column] = erased
        if changes:
            hits.append(Hit(row.table, row.identity, row.scope_id, changes))
    return hits


def recognise(tx: Tx, erased: Sequence[ErasedSpelling]) -> LeakedText:
    """Find which spellings of strings that another store has erased are stored in this one."""
    spellings = set()

    def note(text: str) -> str:
        for start, end in erased_spellings.spans_in(text, erased):
            spellings.add(leaked_text.fold(text[start:end]))
        return text

    if erased:
        for row in _every_row(tx):
            leaked_text.in_every_string(list(row.texts.values()), note)
    return LeakedText(spellings)


def _keys_made_from(tx: Tx, leaked: LeakedText) -> dict[str, str]:
    """Map the keys that were made from a text with the string to new ones.

    Such a key holds the text's first words, cut short, so a search for the string would miss it.
    """
    new_keys = {}
    for model in (MemoryVersion, Proposal):
        wordings = select(model.content, model.details).execution_options(yield_per=_ROWS_PER_FETCH)
        for content, details in tx.execute(wordings):
            erased = leaked.erase_from(content)
            if erased != content:
                old_key = key_from_content(content, details.package)
                new_keys[old_key] = key_from_content(erased, details.package)
    return new_keys


def _every_row(tx: Tx) -> Iterator[_Row]:
    tx.flush()
    for name, listed in (REWRITTEN | DELETED).items():
        table = Base.metadata.tables[name]
        key_names = [column.name for column in table.primary_key]
        text_names = listed.split()
        columns = [table.c[column] for column in {*key_names, *text_names}]
        rows = _with_scope(table).add_columns(*columns)
        rows = rows.execution_options(yield_per=_ROWS_PER_FETCH)
        for row in tx.connection().execute(rows).mappings():
            identity = {column: row[column] for column in key_names}
            texts = {column: _as_json(row[column]) for column in text_names}
            yield _Row(table, identity, row["scope"], texts)


def _with_scope(table: Table) -> Select[Any]:
    """Start a query of a table with the id of each row's scope."""
    if table is Event.__table__:
        return select(Session.scope_id.label("scope")).join(Event)
    if table is MemoryVersion.__table__:
        return select(Memory.scope_id.label("scope")).join(MemoryVersion)
    return select(table.c.get("scope_id", null()).label("scope"))


def _as_json(value: Any) -> Any:
    return value.as_stored() if isinstance(value, MemoryDetails) else value
