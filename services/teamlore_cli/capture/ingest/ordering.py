"""Put transcripts in the order in which they are best uploaded."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from teamlore_cli.capture.transcripts import known_readers, last_change
from teamlore_cli.capture.transcripts.lines import (
    READ_ERRORS,
    read_end,
    read_start,
    wrap_reader_errors,
)
from teamlore_cli.capture.transcripts.transcript import Transcript

_TAIL_BYTES = 256 * 1024
# As in `"timestamp": "2026-03-02T09:00:00`.
_TIMESTAMP = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\dT[\d:]{8})')


def for_upload(files: Sequence[Path]) -> list[Path]:
    """Put the newest conversations first, but each after those whose turns it repeats.

    The gateway can drop a fork's repeated turns only if it has the parent already.
    """
    if len(files) == 1:
        return list(files)
    originals = []
    forks = []
    for path in files:
        if _is_fork(path):
            forks.append(path)
        else:
            originals.append(path)

    last_active = {path: _last_active(path) for path in originals}
    families = _families(sorted(originals, key=last_active.__getitem__))
    families.sort(key=lambda family: last_active[family[-1]], reverse=True)
    # A fork's name holds the time at which it began.
    return [*chain.from_iterable(families), *sorted(forks, key=lambda path: path.name)]


def _families(files: Sequence[Path]) -> list[list[Path]]:
    """Group the files that open with the same turn, or in the same session, and keep their order.

    Not every fork says that it is one.
    """
    families: list[list[Path]] = []
    by_opening: dict[str, list[Path]] = {}
    for path in files:
        opening = _ids_of_opening(path)
        family = next((by_opening[key] for key in opening if key in by_opening), [])
        if not family:
            families.append(family)
        family.append(path)
        by_opening.update(dict.fromkeys(opening, family))
    return families


def _ids_of_opening(path: Path) -> tuple[str, ...]:
    """Return the ids of a file's first turn and of that turn's session."""
    try:
        # A pipe can be read only once.
        first = next(Transcript(path).turns(), None) if path.is_file() else None
    except READ_ERRORS:
        return ()
    return (first.id, first.session_id) if first else ()


def _last_active(path: Path) -> str:
    """Return the time of the last activity, in ISO 8601, or "" if the file cannot be read."""
    try:
        tail = read_end(path, _TAIL_BYTES) if path.is_file() else b""
    except READ_ERRORS:
        return ""
    # Copying a file resets its modification time, so the records' timestamps are preferred.
    timestamps: list[bytes] = _TIMESTAMP.findall(tail)
    if timestamps:
        return max(timestamps).decode()
    changed_at = last_change.changed_at(path)
    return datetime.fromtimestamp(changed_at, UTC).isoformat() if changed_at else ""


def _is_fork(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        head = read_start(path, known_readers.HEAD_BYTES)
        with wrap_reader_errors():
            return any(reader.is_fork(head) for reader in known_readers.all_readers())
    except READ_ERRORS:
        return False
