"""One HTTP exchange, and a way to make it with the standard library alone.

Hooks and short commands use this transport, because httpx takes longer to load than they take to
run. `pooled_transport` is the other one. Both report a network failure as one of `NETWORK_ERRORS`.
"""

import contextlib
import http.client
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import SplitResult

NETWORK_ERRORS = (OSError, http.client.HTTPException)
_BLOCK_BYTES = 256 * 1024

Body = bytes | Iterable[bytes] | None


class Request(NamedTuple):
    method: str
    gateway: SplitResult
    # The part of the URL after the host, including the query.
    path: str
    headers: dict[str, str]
    body: Body
    timeout: float


class Response(NamedTuple):
    """A response whose body is still to be read, either whole or block by block."""

    status: int
    retry_after: str | None
    read: Callable[[], bytes]
    blocks: Iterator[bytes]


@contextlib.contextmanager
def send_directly(request: Request) -> Iterator[Response]:
    """Send the request on a socket of its own, through no proxy."""
    with contextlib.closing(_new_connection(request.gateway, request.timeout)) as connection:
        connection.request(request.method, request.path, request.body, request.headers)
        response = connection.getresponse()
        yield Response(
            status=response.status,
            retry_after=response.getheader("Retry-After"),
            read=response.read,
            blocks=_read_blocks(response),
        )


def _new_connection(gateway: SplitResult, timeout: float) -> http.client.HTTPConnection:
    host = gateway.hostname or ""
    if gateway.scheme == "https":
        return http.client.HTTPSConnection(host, gateway.port, timeout=timeout)
    return http.client.HTTPConnection(host, gateway.port, timeout=timeout)


def _read_blocks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    while block := response.read(_BLOCK_BYTES):
        yield block
