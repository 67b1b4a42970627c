"""The spool: a folder of queues and caches for one gateway. Everything in it is redacted.

A hook leaves a note. The uploader turns notes into requests in the outbox, and sends them.
"""

import contextlib
import fcntl
import os
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from teamlore.common.home import (
    PREFIX,
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.common.json_types import JsonObject
from teamlore.local.login import saved_login
from teamlore_cli.capture.formats import VERSION, Note, Request

# The folders of a spool. A queue's files are named by time, and a cache's by key.
Queue = Literal["notes", "outbox", "refused"]
Cache = Literal["briefings", "reminded", "mirrors", "conversations", "calls", "captures"]
# The process that holds each lock:
# - uploader: the one detached uploader.
# - work: whoever makes a pass over the queues, which `teamlore wait` does too.
# - notes: each hook whose note is not complete yet. They share it.
# - calls: a hook that checks whether it is a repeat.
Lock = Literal["uploader", "work", "notes", "calls"]


class Spool:
    """The spool of the gateway that this process would connect to."""

    def __init__(self) -> None:
        self.folder = home_directory() / "spool" / _folder_name_of_gateway()
        self._last_number = 0

    def add_note(self, note: Note) -> Path:
        return self._enqueue("notes", note)

    def replace_note(self, path: Path, note: Note) -> None:
        _write_entry(path, note)

    def finished_notes(self) -> list[Path]:
        """List the notes, and wait until their hooks have completed them or died."""
        paths = self.waiting("notes")
        with self.lock("notes", wait=True):
            return paths

    def add_request(self, operation: str, arguments: JsonObject) -> None:
        self._enqueue("outbox", Request(operation=operation, arguments=arguments))

    def waiting(self, folder: Queue | Cache) -> list[Path]:
        """List a folder's files. Those of a queue come oldest first."""
        return sorted((self.folder / folder).glob("*.json"))

    def is_empty(self) -> bool:
        return not self.waiting("notes") and not self.waiting("outbox")

    def set_aside(self, path: Path) -> None:
        """Take a note or a request out of its queue, and keep it for a person to look at."""
        path.replace(make_private_directory(self.folder / "refused") / path.name)

    def stranded_elsewhere(self) -> list[Path]:
        """List other gateways' spools that hold unsent turns, such as one from before a login."""
        unsent_requests = self.folder.parent.glob("*/outbox/*.json")
        spools = {request.parent.parent for request in unsent_requests}
        return sorted(spools - {self.folder})

    def save(self, cache: Cache, key: str, value: Mapping[str, object]) -> None:
        write_private_json(self._path_in(cache, key), {"key": key, **value})

    def load(self, cache: Cache, key: str) -> JsonObject | None:
        entry = read_json_object(self._path_in(cache, key))
        # Two keys can have the same file name.
        if entry is None or entry.get("key") != key:
            return None
        return entry

    def forget(self, cache: Cache, key: str) -> None:
        self._path_in(cache, key).unlink(missing_ok=True)

    @contextlib.contextmanager
    def lock(self, name: Lock, *, wait: bool, shared: bool = False) -> Iterator[bool]:
        """Hold one of the spool's locks, and yield whether it was acquired.

        This uses `fcntl`, because importing `filelock` is too slow for a hook.
        """
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not wait:
            mode |= fcntl.LOCK_NB
        path = make_private_directory(self.folder) / f"{name}.lock"
        with path.open("a") as file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                yield False
            else:
                yield True

    def wake_uploader(self) -> None:
        """Start an uploader, unless one is running. That one checks for notes before it exits."""
        # Imported here because it is slow to import, and the agent waits for this module.
        import subprocess

        with self.lock("uploader", wait=False) as got_lock:
            if not got_lock:
                return
        subprocess.Popen(
            # `-P` keeps the working directory off the import path.
            [sys.executable, "-P", "-m", "teamlore_cli.capture.uploader_process"],
            env=os.environ | {PREFIX + "HOME": str(home_directory())},
            cwd=self.folder,
            # If the uploader inherited the hook's pipes, the agent would wait for it to exit.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _enqueue(self, queue: Queue, entry: Note | Request) -> Path:
        # The numbers rise even if the clock does not, so that the files sort in order.
        self._last_number = max(time.time_ns(), self._last_number + 1)
        path = self.folder / queue / f"{self._last_number:020}-{os.getpid()}.json"
        _write_entry(path, entry)
        return path

    def _path_in(self, cache: Cache, key: str) -> Path:
        return self.folder / cache / f"{_file_name_for(key)}.json"


def read_entry(path: Path) -> JsonObject:
    """Read a note or a request. Raises `ValueError` if it is damaged or of another version."""
    entry = read_json_object(path)
    if entry is None or entry.get("version") != VERSION:
        raise ValueError(path)
    return entry


def _write_entry(path: Path, entry: Note | Request) -> None:
    write_private_json(path, {"version": VERSION, **entry})


def _folder_name_of_gateway() -> str:
    url = os.environ.get(PREFIX + "URL")
    if not url:
        login = saved_login()
        if login:
            url, _token = login
    return _file_name_for(url.rstrip("/")) if url else "embedded"


def _file_name_for(key: str) -> str:
    """Make 16 hex digits from a key: its CRC-32, and the CRC-32 of its bytes reversed."""
    data = key.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"
