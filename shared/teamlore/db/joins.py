"""Joins whose order matters.

Without statistics, SQLite guesses that a scope has ten rows, and may pick a slow join order.
Its documented way to fix the order is to write `CROSS JOIN ... ON`, which it never reorders.
SQLAlchemy has no construct for that, so this module adds one. PostgreSQL gets an ordinary join.
"""

from typing import Any

from sqlalchemy import ColumnElement, Join
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class _OrderedJoin(Join):
    inherit_cache = True


@compiles(_OrderedJoin, "sqlite")
def _compile_as_cross_join(
    join: _OrderedJoin, compiler: SQLCompiler, asfrom: bool = False, **options: Any
) -> str:
    # `asfrom` is a parameter only to keep it out of `options`, since it is passed again below.
    assert join.onclause is not None
    left = compiler.process(join.left, asfrom=True, **options)
    right = compiler.process(join.right, asfrom=True, **options)
    condition = compiler.process(join.onclause, **options)
    return f"{left} CROSS JOIN {right} ON {condition}"


def join_in_order(first: Any, *steps: tuple[Any, ColumnElement[bool]]) -> Any:
    """Join tables so that they are read in the order given. Each step is (table, ON clause)."""
    joined = first
    for table, condition in steps:
        joined = _OrderedJoin(joined, table, condition)
    return joined
