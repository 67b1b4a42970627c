"""A scope's path: `global`, then any projects, at most one repo and at most one session."""

import re

from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest

ROOT = "global"
_LEVELS = ("project", "repo", "session")
_LEVELS_AFTER = {"project": _LEVELS, "repo": ("session",), "session": ()}
_ID = re.compile("[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_MOST_BYTES = 256
_MOST_SLUG_CHARS = 64


def fault(path: str) -> str | None:
    """Say what is wrong with a path, or give None if nothing is."""
    root, *segments = path.split("/")
    if len(path.encode()) > _MOST_BYTES:
        return f"it is over {_MOST_BYTES} bytes long"
    if root != ROOT:
        return f"it must start with `{ROOT}`" if path else "it is empty"
    allowed_levels: tuple[str, ...] = _LEVELS
    for segment in segments:
        level, colon, name = segment.partition(":")
        if not colon or level not in _LEVELS:
            return f"{segment!r} is none of project:ID, repo:ID and session:ID"
        if level not in allowed_levels:
            return "the order is any projects, then one repo, then one session"
        if not _ID.fullmatch(name):
            return f"the id {name!r} may hold only a-z, 0-9 and inner hyphens"
        allowed_levels = _LEVELS_AFTER[level]
    return None


def checked(path: str) -> str:
    """Return the path, or refuse it with the reason."""
    if reason := fault(path):
        message = f"Invalid scope {one_line(path, 80)!r}: {reason}."
        raise InvalidRequest(message, code="invalid_scope")
    return path


def is_below_root(text: str) -> bool:
    return text.startswith(f"{ROOT}/") and not fault(text)


def chain(path: str) -> list[str]:
    """List the path and its ancestors, nearest first."""
    segments = path.split("/")
    return ["/".join(segments[:end]) for end in range(len(segments), 0, -1)]


def leaf(path: str) -> tuple[str, str]:
    """Give the path's last level and its id, such as `repo` and `api`. The root is its own id."""
    last_segment = path.split("/")[-1]
    level, _, name = last_segment.partition(":")
    return level, name or level


def slug(name: str) -> str:
    """Turn any name into an id of lower-case letters, digits and hyphens. It may be empty."""
    hyphenated = re.sub("[^a-z0-9]+", "-", name.lower())
    return hyphenated[:_MOST_SLUG_CHARS].strip("-")
