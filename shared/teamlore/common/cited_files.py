"""Find the files that a text names, and the states that such a file can be in."""

import re
from collections.abc import Iterable

# How a file in a checkout compares with what a text cited.
UNCHANGED = "unchanged"
CHANGED = "changed"
GONE = "gone"
# The room that a briefing leaves for the longest of those marks.
MARK_CHARS = len(f" [file {UNCHANGED}]")

# The id of a git commit or blob.
OBJECT_ID = r"[0-9a-f]{7,64}"
# These two stand in for a blob id: of content that was overwritten before it could be looked at,
# and of a file that was deleted.
OVERWRITTEN = "0" * 40
DELETED = "deleted"

MOST_FILES = 50
_MOST_PATH_CHARS = 300
_MOST_CHARS_READ = 20_000
_WORD = re.compile(r"[\w.@+/-]+")
_LIKE_A_FILE = re.compile(
    r"\w[./][^\W\d]"  # src/app, app.py, but not 1.5
    r"|^\.[a-z]"  # .env
    r"|^[A-Z]\w+file$"  # Makefile
)


def mentioned_paths(text: str) -> list[str]:
    """List the words of a text that could be files. Only a checkout can tell which are."""
    paths = []
    for word in _WORD.findall(text[:_MOST_CHARS_READ]):
        path = word.rstrip(".").removeprefix("./")
        if len(path) <= _MOST_PATH_CHARS and _LIKE_A_FILE.search(path):
            paths.append(path)
    return list(dict.fromkeys(paths))[:MOST_FILES]


def ending_in(word: str, paths: Iterable[str]) -> list[str]:
    """Find the one path that a short name stands for. The list is empty if it is ambiguous."""
    matches = [path for path in paths if f"/{path}".endswith(f"/{word}")]
    return matches if len(matches) == 1 else []
