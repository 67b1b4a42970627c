"""Run an iterator in a thread, so that its items are made while the earlier ones are used."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


class _End:
    def __init__(self, error: BaseException | None = None) -> None:
        self.error = error


@contextlib.contextmanager
def read_ahead(items: Iterator[Item], limit: int) -> Iterator[Iterator[Item]]:
    """Give the same items, of which at most `limit` wait. An error is raised in its place."""
    ready: queue.SimpleQueue[Item | _End] = queue.SimpleQueue()
    room = threading.Semaphore(limit)
    is_abandoned = threading.Event()

    def make() -> None:
        try:
            for item in items:
                room.acquire()
                if is_abandoned.is_set():
                    return
                ready.put(item)
            ready.put(_End())
        except BaseException as error:
            ready.put(_End(error))

    def take() -> Iterator[Item]:
        while not isinstance(item := ready.get(), _End):
            room.release()
            yield item
        if item.error:
            raise item.error

    # A daemon, since a read from a pipe may never end.
    threading.Thread(target=make, name="read_ahead", daemon=True).start()
    try:
        yield take()
    finally:
        is_abandoned.set()
        room.release()
