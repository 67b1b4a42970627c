"""The base class of a reader for an agent that keeps all its conversations in one SQLite file."""

import contextlib
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from teamlore_cli.capture.transcripts.reader import WholeFileReader

_SQLITE_MAGIC = b"SQLite format 3\x00"


class DatabaseReader(WholeFileReader):
    """Reads one conversation of a database. Its `path` is then `<database>/<session id>`.

    `recognises` is asked only about ordinary files, such as a conversation that was exported.
    """

    # A glob. In a folder, other programs' databases are not opened to see what they hold.
    database_name: ClassVar[str]

    @staticmethod
    @abstractmethod
    def session_ids(database: Path) -> list[str]:
        """List the database's conversations, oldest first."""

    @staticmethod
    @abstractmethod
    def changed_at(path: Path) -> float | None:
        """Return when the conversation at `<database>/<session id>` last changed, in seconds."""


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


@contextlib.contextmanager
def open_read_only(database: Path) -> Iterator[sqlite3.Connection]:
    """Open a database that its agent may be writing to."""
    address = f"{database.absolute().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        yield connection
