"""Read the JSON body of a request."""

import json

from fastapi import Request
from starlette.requests import ClientDisconnect

from teamlore.common import limits
from teamlore.common.json_types import JsonObject
from teamlore.common.protocol import body_too_large
from teamlore.common.sanitize import too_deep
from teamlore.errors import InvalidRequest

# An oversized body is still read and discarded, up to this size. Closing with unread data would
# reset the connection, and the caller would never see the error.
_MAX_DRAIN_BYTES = 8 * limits.BODY_BYTES


async def read_body(request: Request) -> bytes:
    """Read the body, or refuse one that is over the limit."""
    declared_bytes = int(request.headers.get("content-length") or 0)
    # A caller that sent `Expect: 100-continue` has sent no body yet, so none need be drained.
    max_declared_bytes = limits.BODY_BYTES if "expect" in request.headers else _MAX_DRAIN_BYTES
    if declared_bytes > max_declared_bytes:
        raise body_too_large()
    pieces = []
    size = 0
    try:
        async for piece in request.stream():
            size += len(piece)
            if size <= limits.BODY_BYTES:
                pieces.append(piece)
            elif size > _MAX_DRAIN_BYTES:
                break
    except ClientDisconnect:
        raise InvalidRequest("The request was cut off.") from None
    if size > limits.BODY_BYTES:
        raise body_too_large()
    return b"".join(pieces)


def parse_body(body: bytes) -> JsonObject:
    """Parse a body as an operation's arguments. An empty body means no arguments."""
    try:
        arguments = json.loads(body.strip() or b"{}")
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise InvalidRequest(f"The body is not JSON: {error}.", code="invalid_json") from None
    if not isinstance(arguments, dict):
        raise InvalidRequest("The body must be a JSON object of arguments.")
    return arguments
