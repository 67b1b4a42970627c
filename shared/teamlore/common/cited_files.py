"""Find the files that a text names, and the states that such a file can be in."""

import re
from collections.abc import Iterable

# How a file in a checkout compares with what a text cited.
UNCHANGED = "unchanged"
CHANGED = "changed"
GONE = "gone"
# The characters that a briefing reserves after a line, for a client to insert one of those states.
MARK_CHARS = len(f" [file {UNCHANGED}]")

# The id of a git commit or blob.
OBJECT_ID = r"[0-9a-f]{7,64}"
# Used in place of a blob id when the file was changed again before its content could be hashed.
OVERWRITTEN = "0" * 40
# Used in place of a blob id when the file was deleted.
DELETED = "deleted"

MAX_FILES = 50
_MAX_PATH_CHARS = 300
_MAX_CHARS_READ = 20_000
_WORD = re.compile(r"[\w.@+/-]+")
_FILE_NAME_PATTERN = re.compile(
    r"\w[./][^\W\d]"  # src/app, app.py, but not 1.5
    r"|^\.[a-z]"  # .env
    r"|^[A-Z]\w+file$"  # Makefile
)


def mentioned_paths(text: str) -> list[str]:
    """List the words of a text that could be files. Only a checkout can tell which are."""
    paths = []
    for word in _WORD.findall(text[:_MAX_CHARS_READ]):
        path = word.rstrip(".").removeprefix("./")
        if len(path) <= _MAX_PATH_CHARS and _FILE_NAME_PATTERN.search(path):
            paths.append(path)
    return list(dict.fromkeys(paths))[:MAX_FILES]


def ending_in(word: str, paths: Iterable[str]) -> list[str]:
    """Return `["src/app.py"]` for `app.py` if exactly one path ends in it, or else `[]`."""
    matches = [path for path in paths if f"/{path}".endswith(f"/{word}")]
    return matches if len(matches) == 1 else []
