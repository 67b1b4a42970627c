"""Match memories by their tags, which are stored as a JSON array."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, exists
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from teamlore.memories.models import Memory


class _ArrayItems(FunctionElement[str]):
    """The items of a JSON array, as a table with the column `value`."""

    inherit_cache = True


@compiles(_ArrayItems, "sqlite")
def _on_sqlite(element: _ArrayItems, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each({compiler.process(element.clauses, **options)})"


@compiles(_ArrayItems, "postgresql")
def _on_postgresql(element: _ArrayItems, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_array_elements_text({compiler.process(element.clauses, **options)})"


def has_any_tag(tags: Sequence[str]) -> ColumnElement[bool]:
    """Match the memories that have at least one of the tags. Case matters."""
    stored_tags = _ArrayItems(Memory.tags).table_valued("value")
    return exists().where(stored_tags.c.value.in_(tags))
