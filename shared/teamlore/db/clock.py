"""The database's clock. Leases use it, because the clocks of two workers can disagree."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Float, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from teamlore.db.base import UtcTime


class _ShiftedNow(FunctionElement[datetime]):
    """The current time plus some seconds. The functions below write each database's SQL."""

    type = UtcTime()
    inherit_cache = True


def db_now(plus_seconds: float | ColumnElement[Any] = 0) -> ColumnElement[datetime]:
    """Return the SQL for the database's present time, moved by some seconds."""
    if isinstance(plus_seconds, ColumnElement):
        return _ShiftedNow(plus_seconds)
    return _ShiftedNow(literal(float(plus_seconds), Float))


@compiles(_ShiftedNow, "postgresql")
def _on_postgresql(element: _ShiftedNow, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    return f"(statement_timestamp() + make_interval(secs => {seconds}))"


@compiles(_ShiftedNow, "sqlite")
def _on_sqlite(element: _ShiftedNow, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    # SQLite compares times as text, so "000" pads the milliseconds to SQLAlchemy's microseconds.
    return f"strftime('%Y-%m-%d %H:%M:%f000', 'now', ({seconds}) || ' seconds')"
