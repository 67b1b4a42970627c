"""Fetch all the pages of an operation that lists records."""

from collections.abc import Iterator
from typing import Any, TypedDict

from teamlore import Client

MAX_PAGE_SIZE = 500


class _PageInfo(TypedDict):
    nextCursor: str | None


class _Page(TypedDict):
    items: list[Any]
    page: _PageInfo


def pages(
    client: Client, operation: str, *, limit: int = MAX_PAGE_SIZE, **arguments: object
) -> Iterator[list[Any]]:
    """Yield the items of each page. A page is fetched only when it is asked for."""
    cursor = None
    while True:
        # With `page=True`, the reply has a cursor as well as the items.
        page: _Page = client.call(operation, arguments, limit=limit, page=True, cursor=cursor)
        yield page["items"]
        cursor = page["page"]["nextCursor"]
        if not cursor:
            return


def every(
    client: Client, operation: str, *, limit: int = MAX_PAGE_SIZE, **arguments: object
) -> Iterator[Any]:
    """Yield every item of a list, fetching `limit` of them at a time."""
    for items in pages(client, operation, limit=limit, **arguments):
        yield from items
