"""A scope's path: `global`, then any projects, at most one repo and at most one session."""

import re

from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest

ROOT = "global"
_LEVELS = ("project", "repo", "session")
_ID = re.compile("[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_MOST_BYTES = 256


def fault(path: str) -> str | None:
    root, *segments = path.split("/")
    if len(path.encode()) > _MOST_BYTES:
        return f"it is over {_MOST_BYTES} bytes long"
    if root != ROOT:
        return f"it must start with `{ROOT}`" if path else "it is empty"
    reached = 0
    for segment in segments:
        level, colon, name = segment.partition(":")
        if not colon or level not in _LEVELS:
            return f"{segment!r} is none of project:ID, repo:ID and session:ID"
        if _LEVELS.index(level) < reached:
            return "the order is any projects, then one repo, then one session"
        if not _ID.fullmatch(name):
            return f"the id {name!r} may hold only a-z, 0-9 and inner hyphens"
        reached = _LEVELS.index(level) + (level != "project")
    return None


def checked(path: str) -> str:
    if why := fault(path):
        raise InvalidRequest(f"Invalid scope {one_line(path, 80)!r}: {why}.", code="invalid_scope")
    return path


def is_below_root(text: str) -> bool:
    return text.startswith(f"{ROOT}/") and not fault(text)


def chain(path: str) -> list[str]:
    """The path and its ancestors, nearest first."""
    segments = path.split("/")
    return ["/".join(segments[:end]) for end in range(len(segments), 0, -1)]


def leaf(path: str) -> tuple[str, str]:
    """The last level, and its id."""
    level, _, name = path.rpartition("/")[2].partition(":")
    return level, name or level


def slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:64].strip("-")
