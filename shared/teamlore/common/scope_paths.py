"""A scope's path: `global`, then any projects, at most one repo and at most one session.

For example, `global/project:shop/repo:api/session:42`.
"""

import re

from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest

ROOT = "global"
_LEVELS = ("project", "repo", "session")
# The levels that may follow each level.
_LEVELS_AFTER = {"project": _LEVELS, "repo": ("session",), "session": ()}
_ID = re.compile("[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_MAX_PATH_BYTES = 256
_MAX_SLUG_CHARS = 64
_SHOWN_PATH_CHARS = 80


def _problem_with(path: str) -> str | None:
    """Say what is wrong with a path, or give None if nothing is."""
    root, *segments = path.split("/")
    if len(path.encode()) > _MAX_PATH_BYTES:
        return f"it is over {_MAX_PATH_BYTES} bytes long"
    if not path:
        return "it is empty"
    if root != ROOT:
        return f"it must start with `{ROOT}`"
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


def require_valid(path: str) -> str:
    """Return the path, or refuse it with the reason."""
    if reason := _problem_with(path):
        message = f"Invalid scope {one_line(path, _SHOWN_PATH_CHARS)!r}: {reason}."
        raise InvalidRequest(message, code="invalid_scope")
    return path


def is_below_root(text: str) -> bool:
    return text.startswith(f"{ROOT}/") and not _problem_with(text)


def chain(path: str) -> list[str]:
    """List the path and its ancestors, nearest first."""
    segments = path.split("/")
    return ["/".join(segments[:end]) for end in range(len(segments), 0, -1)]


def leaf(path: str) -> tuple[str, str]:
    """Return the last level and its id: `("repo", "api")`, or `("global", "global")` at root."""
    last_segment = path.split("/")[-1]
    level, _, name = last_segment.partition(":")
    return level, name or level


def slug(name: str) -> str:
    """Turn any name into an id of lower-case letters, digits and hyphens. It may be empty."""
    hyphenated = re.sub("[^a-z0-9]+", "-", name.lower())
    return hyphenated[:_MAX_SLUG_CHARS].strip("-")
