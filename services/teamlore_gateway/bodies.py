"""Read the JSON body of a request."""

import json
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from teamlore.common import limits
from teamlore.common.sanitize import too_deep
from teamlore.errors import InvalidRequest
from teamlore.local.connection import body_too_large

# Closing on unread data resets the connection, and the caller would never see the refusal.
_DRAINED_BYTES = 8 * limits.BODY_BYTES


async def read_body(request: Request) -> bytes:
    declared = int(request.headers.get("content-length") or 0)
    if declared > _DRAINED_BYTES or (declared > limits.BODY_BYTES and "expect" in request.headers):
        raise body_too_large()
    pieces, size = [], 0
    try:
        async for piece in request.stream():
            size += len(piece)
            if size <= limits.BODY_BYTES:
                pieces.append(piece)
            elif size > _DRAINED_BYTES:
                break
    except ClientDisconnect:
        raise InvalidRequest("The request was cut off.") from None
    if size > limits.BODY_BYTES:
        raise body_too_large()
    return b"".join(pieces)


def parse_body(body: bytes) -> dict[str, Any]:
    try:
        arguments = json.loads(body.strip() or b"{}")
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise InvalidRequest(f"The body is not JSON: {error}.", code="invalid_json") from None
    if not isinstance(arguments, dict):
        raise InvalidRequest("The body must be a JSON object of arguments.")
    return arguments
