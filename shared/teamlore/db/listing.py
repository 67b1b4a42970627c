"""A query with a stable order, which can be read a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.db.database import Tx

Row = TypeVar("Row")


@dataclass(frozen=True)
class Listing(Generic[Row]):
    """The rows of `statement`, ordered by `first_by`, `then_by` and lastly the unique `by`."""

    statement: Select[Row]
    by: InstrumentedAttribute[Any]
    first_by: ColumnElement[Any] | InstrumentedAttribute[Any] | None = None
    then_by: ColumnElement[Any] | None = None
    descending: bool = False

    @property
    def has_text_keys(self) -> bool:
        return self.by.type.python_type is str

    def key_of(self, row: Row) -> object:
        """Return the value that `rows` takes as `after`, to go on from this row."""
        return getattr(row, self.by.key)

    def rows(self, tx: Tx, limit: int, after: object = None) -> Sequence[Row]:
        """Read up to `limit` rows, starting after the row whose key is `after`, if given."""
        statement = self.statement
        if after is not None:
            statement = statement.where(self._comes_after(after))
        if self.descending:
            statement = statement.order_by(*(column.desc() for column in self._sort_columns()))
        else:
            statement = statement.order_by(*self._sort_columns())
        return tx.scalars(statement.limit(limit)).all()

    def _sort_columns(self) -> list[Any]:
        return [*self._leading_columns(), self.by]

    def _leading_columns(self) -> list[Any]:
        return [column for column in (self.first_by, self.then_by) if column is not None]

    def _comes_after(self, key: object) -> ColumnElement[bool]:
        """Match the rows that sort after the row with this key."""
        # The key gives only `by`, so subqueries look up that row's other values.
        last: list[Any] = [
            select(column).where(self.by == key).correlate(None).scalar_subquery()
            for column in self._leading_columns()
        ]
        last.append(key)
        position = tuple_(*self._sort_columns())
        if self.descending:
            return position < tuple_(*last)
        return position > tuple_(*last)
