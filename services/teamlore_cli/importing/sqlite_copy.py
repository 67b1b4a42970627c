"""Read another program's SQLite database without touching it."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from teamlore import Conflict
from teamlore_cli.importing.files import unreadable

# The database, and the files beside it that hold its latest or its unfinished transactions.
_SUFFIXES = ("", "-wal", "-journal")
_ATTEMPTS = 3


@contextlib.contextmanager
def open_copy(database: Path) -> Iterator[sqlite3.Connection]:
    """Open a temporary copy. Even a read-only connection to a WAL database writes beside it."""
    with tempfile.TemporaryDirectory(prefix="teamlore-import-") as folder:
        copy = Path(folder, "copy.db")
        try:
            _copy_at_one_moment(database.resolve(), copy)
        except OSError as error:
            raise unreadable(database, error) from None
        try:
            with contextlib.closing(sqlite3.connect(copy)) as connection:
                connection.row_factory = sqlite3.Row
                connection.text_factory = lambda data: data.decode(errors="replace")
                yield connection
        except sqlite3.DatabaseError as error:
            raise unreadable(database, error) from None


def _copy_at_one_moment(database: Path, copy: Path) -> None:
    for _ in range(_ATTEMPTS):
        before = _sizes_and_times(database)
        for suffix in _SUFFIXES:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}")
        if _sizes_and_times(database) == before:
            return
    raise Conflict(f"{database} keeps changing. Stop the program that writes it, and try again.")


def _sizes_and_times(database: Path) -> dict[str, tuple[int, int]]:
    states = {}
    for suffix in _SUFFIXES:
        with contextlib.suppress(FileNotFoundError):
            status = Path(f"{database}{suffix}").stat()
            states[suffix] = (status.st_size, status.st_mtime_ns)
    return states
