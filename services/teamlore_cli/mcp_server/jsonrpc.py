"""Read and write JSON-RPC 2.0 messages."""

import json
from typing import NamedTuple

from teamlore.common.json_types import JsonObject

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

RequestId = int | str


class Request(NamedTuple):
    # None in a notification, which gets no answer.
    id: RequestId | None
    method: str
    params: JsonObject


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.fields: JsonObject = {"code": code, "message": message}
        if data is not None:
            self.fields["data"] = data


class MalformedRequest(RpcError):
    def __init__(self, code: int, message: str, request_id: RequestId | None = None) -> None:
        super().__init__(code, message)
        self.request_id = request_id


def parse_request(line: bytes) -> Request:
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise MalformedRequest(PARSE_ERROR, "The line is not JSON.") from None
    if not isinstance(message, dict):
        raise MalformedRequest(INVALID_REQUEST, "A request must be an object.")
    request_id = message.get("id")
    if not isinstance(request_id, RequestId | None):
        raise MalformedRequest(INVALID_REQUEST, "An id must be an integer or a string.")
    method = message.get("method")
    params = message.get("params") or {}
    if not isinstance(method, str) or not isinstance(params, dict):
        problem = "A request needs a method, and its params must be an object."
        raise MalformedRequest(INVALID_REQUEST, problem, request_id)
    return Request(request_id, method, params)


def encode(message: JsonObject) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"
