"""Share a gateway's connections, so that writers stuck on one repo's lock cannot take them all."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from teamlore.db import contention
from teamlore_gateway import slots

# PostgreSQL's pool has 12 connections, so this leaves four for reads.
MAX_WRITERS = 8
MAX_WRITERS_PER_REPO = 3
# Each queued writer keeps a sleeping thread.
MAX_QUEUED = 500
MAX_QUEUED_PER_REPO = 200


class QueueFull(Exception):
    """Too many writers are waiting for a turn already."""


@dataclass(eq=False)
class _Writer:
    repo: str
    has_turn: threading.Event = field(default_factory=threading.Event)


class WriteTurns:
    """Gives calls their turns to write, in order of arrival among the repos that have room."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By repo: how many calls have a turn.
        self._writing = Counter[str]()
        self._queue: list[_Writer] = []

    @property
    def queued_writers(self) -> int:
        return len(self._queue)

    @contextlib.contextmanager
    def turn(self, repo: str) -> Iterator[None]:
        """Hold a turn. Waiting for it takes no slot, and may raise `LockTimeout` or `QueueFull`."""
        writer = self._join(repo)
        try:
            if not writer.has_turn.is_set():
                with slots.given_up():
                    if not writer.has_turn.wait(contention.LOCK_TIMEOUT_SECONDS):
                        raise contention.LockTimeout
            yield
        finally:
            self._leave(writer)

    def _join(self, repo: str) -> _Writer:
        writer = _Writer(repo)
        with self._lock:
            if self._has_room(repo):
                self._give_turn(writer)
                return writer
            queued_for_repo = sum(other.repo == repo for other in self._queue)
            if queued_for_repo >= MAX_QUEUED_PER_REPO or len(self._queue) >= MAX_QUEUED:
                raise QueueFull
            self._queue.append(writer)
        return writer

    def _leave(self, writer: _Writer) -> None:
        with self._lock:
            if not writer.has_turn.is_set():
                self._queue.remove(writer)
                return
            # Subtracting a counter also drops the repos that reach zero.
            self._writing -= Counter([writer.repo])
            successor = next((other for other in self._queue if self._has_room(other.repo)), None)
            if successor:
                self._queue.remove(successor)
                self._give_turn(successor)

    def _has_room(self, repo: str) -> bool:
        return self._writing[repo] < MAX_WRITERS_PER_REPO and self._writing.total() < MAX_WRITERS

    def _give_turn(self, writer: _Writer) -> None:
        self._writing[writer.repo] += 1
        writer.has_turn.set()
