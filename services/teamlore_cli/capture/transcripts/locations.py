"""Where a conversation is kept: in a file of its own, or with others in a database.

A conversation in a database has the path `<database>/<session id>`, at which there is no file.
"""

from pathlib import Path


def is_in_database(path: Path) -> bool:
    return path.parent.is_file()


def can_be_read_again(path: Path) -> bool:
    """Say whether a conversation is stored at this path. A pipe can be read only once."""
    return path.is_file() or is_in_database(path)


def size_of(path: Path) -> int:
    """Return a transcript's size in bytes, or 0 if there is no file at its path."""
    try:
        return path.stat().st_size
    except OSError:
        return 0
