"""The names of the notes' files, and the category that each belongs to."""

import re
from enum import StrEnum

from teamlore.common.scope_paths import slug

FOLDER_NAME = ".agent-memory"

# Every other path in this package is relative to that folder.
INDEX = "index.md"
CONVENTIONS = "conventions.md"
DECISIONS = "decisions.md"
PITFALLS = "pitfalls.md"
SHARED_NOTES = "local/current.shared.md"


class Category(StrEnum):
    """A kind of file. Its value is the name that the manifest and messages use."""

    INDEX = "index"
    CONVENTIONS = "conventions"
    DECISIONS = "decisions"
    PITFALLS = "pitfalls"
    MODULES = "modules"
    ARCHIVE = "archive"
    CURRENT = "current"
    SESSIONS = "sessions"


# The notes that are meant to last. They are indexed, and mirrored to the gateway.
DURABLE = (Category.CONVENTIONS, Category.DECISIONS, Category.PITFALLS, Category.MODULES)

_PATH_PATTERNS = {
    Category.INDEX: re.compile(r"index\.md"),
    Category.CONVENTIONS: re.compile(r"conventions\.md"),
    Category.DECISIONS: re.compile(r"decisions\.md"),
    Category.PITFALLS: re.compile(r"pitfalls\.md"),
    Category.MODULES: re.compile(r"modules/[^/]+\.md"),
    Category.ARCHIVE: re.compile(r"archive/[^/]+\.md"),
    Category.CURRENT: re.compile(r"local/current\.[^/]+\.md"),
    Category.SESSIONS: re.compile(r"sessions/[^/]+\.md"),
}


def category_of(path: str) -> Category | None:
    """Return the category of a path, or None if no notes belong there."""
    for category, pattern in _PATH_PATTERNS.items():
        if pattern.fullmatch(path):
            return category
    return None


def notes_of_branch(branch: str | None) -> str:
    """Return the path of a branch's working notes. A detached HEAD uses the shared ones."""
    if not branch:
        return SHARED_NOTES
    name = slug(branch) or "branch"
    return f"local/current.{name}.md"
