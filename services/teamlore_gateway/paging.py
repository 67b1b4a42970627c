"""Keyset paging: a bare list, or an envelope when the caller asks for pages."""

import base64
import contextlib
from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Select, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore_gateway.arguments import RARE, Name, Request, Scoped

Row = TypeVar("Row")
View = TypeVar("View")
Position = TypeVar("Position")


class Paging(Request):
    limit: Annotated[int, Field(ge=1, le=500)] = 100
    cursor: Annotated[Name | None, RARE] = None
    page: Annotated[bool, RARE] = False


class Paged(Paging, Scoped):
    pass


class PageInfo(Shape):
    limit: int
    returned: int
    has_more: bool
    next_cursor: str | None


class Page(Shape, Generic[View]):
    kind: str
    items: list[View]
    page: PageInfo


def paginate(
    tx: Tx,
    request: Paging,
    kind: str,
    statement: Select[Row],
    view: Callable[[Row], View],
    *,
    by: InstrumentedAttribute[Any],
    first_by: ColumnElement[Any] | InstrumentedAttribute[Any] | None = None,
    descending: bool = False,
) -> list[View] | Page[View]:
    """Order by `first_by` and then `by`, which is unique. A cursor names the last row's `by`."""
    order = [by] if first_by is None else [first_by, by]
    if request.cursor:
        last_id = decode_cursor(
            request.cursor, kind, str if by.type.python_type is str else _row_number
        )
        last: list[Any] = [last_id]
        if first_by is not None:
            last.insert(0, select(first_by).where(by == last_id).correlate(None).scalar_subquery())
        position, bound = tuple_(*order), tuple_(*last)
        statement = statement.where(position < bound if descending else position > bound)
    statement = statement.order_by(*(column.desc() if descending else column for column in order))
    rows = tx.scalars(statement.limit(request.limit + 1)).all()
    items = [view(row) for row in rows[: request.limit]]
    if not (request.page or request.cursor):
        return items
    has_more = len(rows) > request.limit
    cursor = encode_cursor(kind, getattr(rows[request.limit - 1], by.key)) if has_more else None
    info = PageInfo(limit=request.limit, returned=len(items), has_more=has_more, next_cursor=cursor)
    return Page(kind=kind, items=items, page=info)


def encode_cursor(kind: str, position: object) -> str:
    return base64.urlsafe_b64encode(f"{kind}:{position}".encode()).decode()


def decode_cursor(cursor: str, kind: str, read: Callable[[str], Position]) -> Position:
    with contextlib.suppress(ValueError):
        found_kind, _, position = base64.urlsafe_b64decode(cursor).decode().partition(":")
        if found_kind == kind and position.isprintable():
            return read(position)
    raise InvalidRequest("This cursor is not one that this list gave.", code="invalid_cursor")


def _row_number(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError
    return int(text)
