"""What waits on this machine for one gateway. Everything in it is redacted.

A hook leaves a note. The uploader turns notes into requests in the outbox, and sends them.
"""

import contextlib
import fcntl
import os
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from teamlore.common.home import (
    PREFIX,
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.errors import TeamloreError
from teamlore.local.login import saved_login

# Of the files in a spool, which outlive releases.
VERSION = 1
_LOG_BYTES = 256 * 1024


class Spool:
    def __init__(self) -> None:
        url = os.environ.get(PREFIX + "URL") or (saved_login() or [""])[0]
        self.folder = (
            home_directory() / "spool" / (_name_for(url.rstrip("/")) if url else "embedded")
        )
        self._last_number = 0

    def add_note(self, note: dict[str, Any]) -> None:
        self._add("notes", note)

    def add_request(self, operation: str, arguments: dict[str, Any]) -> None:
        self._add("outbox", {"operation": operation, "arguments": arguments})

    def waiting(self, shelf: str) -> list[Path]:
        """Oldest first."""
        return sorted((self.folder / shelf).glob("*.json"))

    def is_empty(self) -> bool:
        return not (self.waiting("notes") or self.waiting("outbox"))

    def stranded_elsewhere(self) -> list[Path]:
        """The spools of other gateways, such as the one before a login, that hold unsent turns."""
        unsent = {path.parents[1] for path in self.folder.parent.glob("*/outbox/*.json")}
        return sorted(unsent - {self.folder})

    def keep(self, shelf: str, key: str, value: dict[str, Any]) -> None:
        write_private_json(self.folder / shelf / f"{_name_for(key)}.json", {"key": key, **value})

    def kept(self, shelf: str, key: str) -> dict[str, Any] | None:
        found = read_json_object(self.folder / shelf / f"{_name_for(key)}.json")
        return found if found and found.get("key") == key else None

    def forget(self, shelf: str, key: str) -> None:
        (self.folder / shelf / f"{_name_for(key)}.json").unlink(missing_ok=True)

    @contextlib.contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Says whether it was taken."""
        with (make_private_directory(self.folder) / f"{name}.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                yield False
            else:
                yield True

    def wake_uploader(self) -> None:
        """One that is running looks for notes again before it leaves."""
        with self.lock("uploader", wait=False) as none_is_running:
            if not none_is_running:
                return
        subprocess.Popen(
            [sys.executable, "-P", "-m", "teamlore_cli.capture.uploader"],
            env=os.environ | {PREFIX + "HOME": str(home_directory())},
            cwd=self.folder,
            # An agent waits for whoever holds the hook's output open.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _add(self, shelf: str, value: dict[str, Any]) -> None:
        self._last_number = max(time.time_ns(), self._last_number + 1)
        name = f"{self._last_number:020}-{os.getpid()}.json"
        write_private_json(self.folder / shelf / name, {"version": VERSION, **value})


def problem_log() -> Path:
    return home_directory() / "capture.log"


def log_problem(where: str, error: BaseException) -> None:
    """A foreign error's message is left out, since it may quote a conversation."""
    what = error.message if isinstance(error, TeamloreError) else type(error).__name__.lstrip("_")
    if isinstance(error, OSError):
        what += f": {error.strerror} ({error.filename})"
    log = problem_log()
    make_private_directory(log.parent)
    is_long = log.exists() and log.stat().st_size > _LOG_BYTES
    log.touch(mode=0o600)
    with log.open("w" if is_long else "a", encoding="utf-8", errors="replace") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {where}: {what}\n")


def _name_for(key: str) -> str:
    data = key.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"
