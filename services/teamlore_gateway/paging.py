"""Keyset paging: a bare list, or an envelope when the caller asks for pages."""

import base64
import contextlib
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import Field

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import InvalidRequest
from teamlore_gateway.arguments import RARE, Name, Request, Scoped
from teamlore_gateway.views.preloading import preload_scopes_and_sessions

Row = TypeVar("Row")
View = TypeVar("View")
Position = TypeVar("Position")

_MAX_ROW_ID = 2**63 - 1


class PageRequest(Request):
    # The arguments of any operation that lists rows.
    limit: Annotated[int, Field(ge=1, le=500)] = 100
    cursor: Annotated[Name | None, RARE] = None
    # Asks for a `Page`, with a cursor, in place of a bare list. Passing a cursor implies it.
    page: Annotated[bool, RARE] = False


class ScopedPageRequest(PageRequest, Scoped):
    # The same arguments, for a list within one scope.
    pass


class PageInfo(Shape):
    # How full a page is, and how to get the next one.
    limit: int
    returned: int
    has_more: bool
    next_cursor: str | None


class Page(Shape, Generic[View]):
    # The envelope that is returned to a caller who asks for pages.
    kind: str
    items: list[View]
    page: PageInfo


def page_of(
    tx: Tx, request: PageRequest, kind: str, listing: Listing[Row], view: Callable[[Row], View]
) -> list[View] | Page[View]:
    """Read the page that the request asks for. `kind` names the list, and is part of a cursor."""
    return page_of_views(tx, request, kind, listing, lambda _, rows: [view(row) for row in rows])


def page_of_views(
    tx: Tx,
    request: PageRequest,
    kind: str,
    listing: Listing[Row],
    views: Callable[[Tx, Sequence[Row]], list[View]],
) -> list[View] | Page[View]:
    """Do as `page_of` does, for views that read what they need for the whole page at once."""
    after = None
    if request.cursor:
        parse_key = str if listing.has_text_keys else _parse_row_id
        after = decode_cursor(request.cursor, kind, parse_key)
    # One more than the limit tells whether another page follows.
    rows = listing.rows(tx, request.limit + 1, after)
    shown_rows = rows[: request.limit]
    preload_scopes_and_sessions(tx, shown_rows)
    items = views(tx, shown_rows)
    if not (request.page or request.cursor):
        return items
    has_more = len(rows) > request.limit
    cursor = None
    if has_more:
        last_row = rows[request.limit - 1]
        cursor = encode_cursor(kind, listing.key_of(last_row))
    info = PageInfo(limit=request.limit, returned=len(items), has_more=has_more, next_cursor=cursor)
    return Page(kind=kind, items=items, page=info)


def encode_cursor(kind: str, position: object) -> str:
    return base64.urlsafe_b64encode(f"{kind}:{position}".encode()).decode()


def decode_cursor(cursor: str, kind: str, parse: Callable[[str], Position]) -> Position:
    """Return the position in a cursor of this kind of list. `parse` may raise `ValueError`."""
    with contextlib.suppress(ValueError):
        text = base64.urlsafe_b64decode(cursor).decode()
        cursor_kind, _, position = text.partition(":")
        if cursor_kind == kind and position.isprintable():
            return parse(position)
    raise InvalidRequest("This cursor is not one that this list gave.", code="invalid_cursor")


def _parse_row_id(text: str) -> int:
    number = int(text)
    if not 0 <= number <= _MAX_ROW_ID:
        raise ValueError("No row has this number.")
    return number
