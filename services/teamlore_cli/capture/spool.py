"""The spool: a folder of queues and caches for one gateway. Everything in it is redacted.

A hook leaves a note. The uploader turns notes into requests in the outbox, and sends them.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from teamlore.common.home import (
    PREFIX,
    file_name_for,
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.formats import VERSION, Request
from teamlore_cli.capture.spool_files import Queue, SpoolFiles

# A cache is a folder whose files are named by key.
Cache = Literal["briefings", "mirrors", "conversations", "calls", "captures", "notices"]


class Spool(SpoolFiles):
    """The spool of the gateway that this process would connect to."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self._folder).absolute()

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

    def is_saved_elsewhere(self, cache: Cache, key: str) -> bool:
        """Say whether the spool of another gateway has this entry."""
        own_path = self._path_in(cache, key)
        paths = self.folder.parent.glob(f"*/{cache}/{own_path.name}")
        return any(path != own_path for path in paths)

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

    def has_uploader(self) -> bool:
        # Shared, so that whoever only asks is never taken for an uploader.
        with self.lock("uploader", wait=False, shared=True) as got_lock:
            return not got_lock

    def wake_uploader(self) -> None:
        """Start an uploader, unless one is running. That one checks for notes before it exits."""
        if self.has_uploader():
            return
        environment = os.environ | {PREFIX + "HOME": str(home_directory())}
        # The uploader serves every conversation, and this setting is of one run.
        environment.pop(PREFIX + "CAPTURE", None)
        subprocess.Popen(
            # `-P` keeps the working directory off the import path.
            [sys.executable, "-P", "-m", "teamlore_cli.capture.uploader_process"],
            env=environment,
            cwd=self.folder,
            # If the uploader inherited the hook's pipes, the agent would wait for it to exit.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _path_in(self, cache: Cache, key: str) -> Path:
        return self.folder / cache / f"{file_name_for(key)}.json"


def read_entry(path: Path) -> JsonObject:
    """Read a note or a request. Raises `ValueError` if it is damaged or of another version."""
    entry = read_json_object(path)
    if entry is None or entry.get("version") != VERSION:
        raise ValueError(path)
    return entry
