"""Where a spool is, and how its queues and locks are written. `Spool` builds on this.

A hook needs nothing more to leave its note, and has no time to import `pathlib` or `filelock`.
"""
# ruff: noqa: PTH118, PTH123

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from typing import Literal

from teamlore.common.home import (
    PREFIX,
    file_name_for,
    home_path,
    make_private_directory,
    write_private_json,
)
from teamlore.local.login import saved_login
from teamlore_cli.capture.formats import VERSION, Note, Request

# A queue is a folder whose files are named by time.
Queue = Literal["notes", "outbox", "refused"]
# Who holds each lock:
# - uploader: the one detached uploader. Whoever asks if there is one shares it for a moment.
# - work: whoever makes a pass over the queues, which `teamlore wait` does too.
# - notes: each hook whose note is not complete yet. They share it.
# - calls: a hook that checks whether it is a repeat.
Lock = Literal["uploader", "work", "notes", "calls"]


class SpoolFiles:
    """The files of the spool for the gateway that this process would connect to."""

    def __init__(self) -> None:
        self._folder = os.path.join(home_path(), "spool", _folder_name_of_gateway())
        self._last_number = 0

    def add_note(self, note: Note) -> str:
        """Queue a note, and return its path."""
        return self._enqueue("notes", note)

    def replace_note(self, path: str, note: Note) -> None:
        _write_entry(path, note)

    @contextlib.contextmanager
    def lock(self, name: Lock, *, wait: bool, shared: bool = False) -> Iterator[bool]:
        """Hold one of the spool's locks, and yield whether it was acquired."""
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not wait:
            mode |= fcntl.LOCK_NB
        path = os.path.join(make_private_directory(self._folder), f"{name}.lock")
        with open(path, "a") as file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                yield False
            else:
                yield True

    def _enqueue(self, queue: Queue, entry: Note | Request) -> str:
        # The numbers rise even if the clock does not, so that the files sort in order.
        self._last_number = max(time.time_ns(), self._last_number + 1)
        path = os.path.join(self._folder, queue, f"{self._last_number:020}-{os.getpid()}.json")
        _write_entry(path, entry)
        return path


def _write_entry(path: str, entry: Note | Request) -> None:
    write_private_json(path, {"version": VERSION, **entry})


def _folder_name_of_gateway() -> str:
    url = os.environ.get(PREFIX + "URL")
    if not url:
        login = saved_login()
        if login:
            url, _token = login
    return file_name_for(url.rstrip("/")) if url else "embedded"
