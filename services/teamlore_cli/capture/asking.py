"""Ask the gateway from a hook, which must answer in time whether the gateway does or not."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from teamlore.common.json_types import JsonObject
from teamlore.errors import Unavailable
from teamlore.local.time_zone import send_with_zone
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import logging_problems

if TYPE_CHECKING:
    from teamlore.local.connection import Connection

_Result = TypeVar("_Result")


class Background(Generic[_Result]):
    """Work that starts at once in a thread, because socket timeouts do not cover a DNS lookup."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        self._result: _Result | None = None
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> _Result | None:
        """Return what the work returns, or None if it fails or is late."""
        self._thread.join(seconds)
        return self._result

    def _run(self, work: Callable[[], _Result]) -> None:
        with logging_problems("hook"), contextlib.suppress(Unavailable):
            self._result = work()


def within(seconds: float, work: Callable[[], _Result]) -> _Result | None:
    """Return what `work` returns, or None if it fails or is late."""
    if seconds <= 0:
        return None
    return Background(work).wait(seconds)


def seconds_left(note: Note, time_limit: float) -> float:
    return note["at"] + time_limit - time.time()


def connection() -> "Connection":
    # Imported here, so that the slow import counts against the gateway's time limit.
    from teamlore.local.connection import Connection

    return Connection(as_agent=True, starts_gateway=False)


def call(operation: str, arguments: JsonObject) -> JsonObject:
    return call_on(connection(), operation, arguments)


def call_on(gateway: "Connection", operation: str, arguments: JsonObject) -> JsonObject:
    def send(sent: JsonObject) -> JsonObject:
        result: JsonObject = gateway.post(f"/v1/{operation}", sent)["result"]
        return result

    return send_with_zone(operation, arguments, send)
