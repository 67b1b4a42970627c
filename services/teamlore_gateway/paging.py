"""Keyset paging: a bare list, or an envelope when the caller asks for pages."""

import base64
from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Select, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.shapes import Shape
from teamlore_gateway.arguments import Name, Scoped

Row = TypeVar("Row")
View = TypeVar("View")


class Paged(Scoped):
    limit: Annotated[int, Field(ge=1, le=500)] = 100
    cursor: Name | None = None
    page: bool = False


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
    request: Paged,
    kind: str,
    statement: Select[Row],
    view: Callable[[Row], View],
    *,
    by: InstrumentedAttribute[int],
    first_by: ColumnElement[Any] | InstrumentedAttribute[Any] | None = None,
    descending: bool = False,
) -> list[View] | Page[View]:
    """Order by `first_by` and then `by`, which is unique. A cursor names the last row's `by`."""
    order = [by] if first_by is None else [first_by, by]
    if request.cursor:
        last_id = _decode(request.cursor, kind)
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
    cursor = _encode(kind, getattr(rows[request.limit - 1], by.key)) if has_more else None
    info = PageInfo(limit=request.limit, returned=len(items), has_more=has_more, next_cursor=cursor)
    return Page(kind=kind, items=items, page=info)


def _encode(kind: str, last_id: int) -> str:
    return base64.urlsafe_b64encode(f"{kind}:{last_id}".encode()).decode()


def _decode(cursor: str, kind: str) -> int:
    try:
        found_kind, _, last_id = base64.urlsafe_b64decode(cursor).decode().partition(":")
        if found_kind == kind and 0 <= int(last_id) < 2**63:
            return int(last_id)
    except ValueError:
        pass
    raise InvalidRequest("This cursor is not one that this list gave.", code="invalid_cursor")
