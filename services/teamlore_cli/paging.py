from collections.abc import Iterator
from typing import Any

from teamlore import Client


def every(
    client: Client, operation: str, *, limit: int = 500, **arguments: Any
) -> Iterator[dict[str, Any]]:
    """All the items of a list, page by page."""
    cursor = None
    while True:
        page = client.call(operation, arguments, limit=limit, page=True, cursor=cursor)
        yield from page["items"]
        if not (cursor := page["page"]["nextCursor"]):
            return
