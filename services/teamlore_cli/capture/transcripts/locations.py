"""Where a conversation is kept."""

from pathlib import Path


def can_be_read_again(path: Path) -> bool:
    """Say whether a conversation is stored at this path. A pipe can be read only once."""
    return path.is_file()
