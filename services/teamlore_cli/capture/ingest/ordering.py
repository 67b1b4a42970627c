"""Put transcripts in the order in which they are best uploaded."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from teamlore_cli.capture.transcripts import known_readers, last_change
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, read_start, wrap_reader_errors

_TAIL_BYTES = 256 * 1024
# As in `"timestamp": "2026-03-02T09:00:00`.
_TIMESTAMP = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\dT[\d:]{8})')


def newest_first(files: Sequence[Path]) -> list[Path]:
    return sorted(files, key=_last_active, reverse=True)


def parents_first(files: Sequence[Path]) -> list[Path]:
    """Move forks to the end, oldest first.

    A fork repeats its parent's turns. The gateway can drop those only if it has the parent already.
    """
    originals = []
    forks = []
    for path in files:
        if _is_fork(path):
            forks.append(path)
        else:
            originals.append(path)
    # A fork's name holds the time at which it began.
    return originals + sorted(forks, key=lambda path: path.name)


def _last_active(path: Path) -> str:
    """Return the time of the last activity, in ISO 8601, or "" if the file cannot be read."""
    try:
        tail = _read_tail(path) if path.is_file() else b""
    except OSError:
        return ""
    # Copying a file resets its modification time, so the records' timestamps are preferred.
    timestamps: list[bytes] = _TIMESTAMP.findall(tail)
    if timestamps:
        return max(timestamps).decode()
    changed_at = last_change.changed_at(path)
    return datetime.fromtimestamp(changed_at, UTC).isoformat() if changed_at else ""


def _read_tail(path: Path) -> bytes:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TAIL_BYTES, 0))
        return file.read()


def _is_fork(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        head = read_start(path, known_readers.HEAD_BYTES)
        with wrap_reader_errors():
            return any(reader.is_fork(head) for reader in known_readers.all_readers())
    except READ_ERRORS:
        return False
