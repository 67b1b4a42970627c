"""Joins whose order matters."""

from typing import Any

from sqlalchemy import ColumnElement, Join
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class _InOrder(Join):
    inherit_cache = True


@compiles(_InOrder, "sqlite")
def _as_cross_join(join: _InOrder, compiler: SQLCompiler, **options: Any) -> str:
    # SQLite never reorders a CROSS JOIN. The ON clauses hold no join, so this is the outermost.
    written = compiler.visit_join(join, **options)  # type: ignore[no-untyped-call]
    return " CROSS JOIN ".join(written.rsplit(" JOIN ", 1))


def in_order(first: Any, *steps: tuple[Any, ColumnElement[bool]]) -> Any:
    """Inner joins that are read from the first table onward.

    Without statistics SQLite takes a whole scope for ten rows, and may start from any table.
    """
    for table, condition in steps:
        first = _InOrder(first, table, condition)
    return first
