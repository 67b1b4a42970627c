"""Keep a spool from growing without end."""

import contextlib
import time
from pathlib import Path

from teamlore.common.home import home_directory, read_json_object
from teamlore_cli.capture import cues, told
from teamlore_cli.capture.control import files, hook_times
from teamlore_cli.capture.spool import Cache, Spool

# For the outbox, and again for what was set aside.
MAX_QUEUE_BYTES = 100 * 1024 * 1024
_CACHE_LIFETIME_SECONDS = 30 * 86_400
_CACHES_THAT_EXPIRE: tuple[Cache, ...] = ("briefings", "conversations", "calls")


def repos_without_room(spool: Spool) -> set[str]:
    """Return the repos whose requests fill the outbox, or none while it has room."""
    paths = spool.waiting("outbox")
    if _total_bytes(paths) <= MAX_QUEUE_BYTES:
        return set()
    requests = (read_json_object(path) or {} for path in paths)
    return {request.get("arguments", {}).get("scopeKey") for request in requests}


def prune(spool: Spool) -> None:
    """Delete old cache entries, and the oldest of what was set aside if that is too much."""
    folders = [spool.folder / cache for cache in _CACHES_THAT_EXPIRE]
    folders += [home_directory() / cues.FOLDER, home_directory() / told.FOLDER]
    folders.append(Path(files.path_of(hook_times.FOLDER)))
    for folder in folders:
        for path in folder.glob("*"):
            # A hook may delete the entry at the same moment.
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _CACHE_LIFETIME_SECONDS:
                    path.unlink()

    refused = spool.waiting("refused")
    excess_bytes = _total_bytes(refused) - MAX_QUEUE_BYTES
    while excess_bytes > 0:
        oldest = refused.pop(0)
        excess_bytes -= oldest.stat().st_size
        oldest.unlink()


def _total_bytes(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)
