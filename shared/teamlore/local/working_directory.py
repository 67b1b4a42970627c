"""The working directory, which may be removed while a program runs, as a worktree often is."""

from pathlib import Path

from teamlore.errors import InvalidRequest


def find() -> Path | None:
    """Return the working directory, or None if it has been removed."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def require() -> Path:
    folder = find()
    if folder is None:
        raise removed()
    return folder


def removed() -> InvalidRequest:
    return InvalidRequest(
        "The working directory has been removed. Start again in a folder that exists."
    )
