"""Serve a set of tools on a pair of streams, one message a line."""

import threading
import traceback
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from teamlore.common.json_types import JsonObject
from teamlore_cli.mcp_server import jsonrpc, methods
from teamlore_cli.mcp_server.jsonrpc import MalformedRequest, Request, RequestId, RpcError
from teamlore_cli.mcp_server.toolset import Toolset

_MAX_CALLS_AT_ONCE = 40


class Server:
    def __init__(self, toolset: Toolset, output: BinaryIO) -> None:
        self._toolset = toolset
        self._output = output
        self._output_lock = threading.Lock()
        self._pool = ThreadPoolExecutor(_MAX_CALLS_AT_ONCE)
        # The requests that have been neither answered nor cancelled.
        self._awaited: set[RequestId | None] = set()
        self._has_listed_tools = False

    def serve(self, lines: Iterable[bytes]) -> None:
        """Answer until the lines end and the calls in progress have finished."""
        with self._pool:
            for line in lines:
                if line.strip():
                    self._receive(line)

    def _receive(self, line: bytes) -> None:
        try:
            request = jsonrpc.parse_request(line)
        except MalformedRequest as error:
            self._send({"id": error.request_id, "error": error.fields})
            return
        if request.id is None:
            self._take_notification(request)
            return

        self._awaited.add(request.id)
        if request.method == "tools/call":
            self._pool.submit(self._answer, request)
        else:
            self._answer(request)

        if request.method == "tools/list" and not self._has_listed_tools:
            self._has_listed_tools = True
            # A daemon, so that a gateway that does not answer cannot keep the process alive.
            threading.Thread(target=self._refresh_tools, args=[request], daemon=True).start()

    def _take_notification(self, notification: Request) -> None:
        request_id = notification.params.get("requestId")
        if notification.method == "notifications/cancelled" and isinstance(request_id, RequestId):
            self._awaited.discard(request_id)

    def _answer(self, request: Request) -> None:
        """Answer a request. If it is cancelled after it has begun, it still runs to its end."""
        if request.id not in self._awaited:
            return
        outcome = self._outcome(request)
        if request.id in self._awaited:
            self._awaited.discard(request.id)
            self._send({"id": request.id, **outcome})

    def _outcome(self, request: Request) -> JsonObject:
        try:
            return {"result": methods.answer(self._toolset, request)}
        except RpcError as error:
            return {"error": error.fields}
        except Exception:
            traceback.print_exc()
            return {"error": RpcError(jsonrpc.INTERNAL_ERROR, "Internal server error").fields}

    def _refresh_tools(self, listing: Request) -> None:
        has_changed = self._toolset.refresh()
        # Later versions of the protocol allow this notification only to a subscriber.
        uses_handshake = methods.version_named_in(listing) is None
        if has_changed and uses_handshake:
            self._send({"method": "notifications/tools/list_changed"})

    def _send(self, message: JsonObject) -> None:
        with self._output_lock:
            self._output.write(jsonrpc.encode(message))
            self._output.flush()
