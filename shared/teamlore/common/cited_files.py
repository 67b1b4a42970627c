"""Find the files that a text names, and the states that such a file can be in."""

import re
from collections.abc import Iterable

UNCHANGED, CHANGED, GONE = "unchanged", "changed", "gone"
OBJECT_ID = r"[0-9a-f]{7,64}"
# Stands for content that was overwritten before it could be looked at.
OVERWRITTEN = "0" * 40
DELETED = "deleted"
MARK_CHARS = len(f" [file {UNCHANGED}]")
MOST_FILES = 50


def mentioned_paths(text: str) -> list[str]:
    """Words that could be files. Only a checkout can tell."""
    words = (
        word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w.@+/-]+", text[:20_000])
    )
    likely = (word for word in words if re.search(r"[\w][./][^\W\d]|^\.[a-z]|^[A-Z]\w+file$", word))
    return [word for word in dict.fromkeys(likely) if len(word) <= 300][:MOST_FILES]


def ending_in(word: str, paths: Iterable[str]) -> list[str]:
    """The one path that a short name stands for, or none if it is ambiguous."""
    found = [path for path in paths if f"/{path}".endswith(f"/{word}")]
    return found if len(found) == 1 else []
