"""Record which files a text cites, and later ask git whether they have changed.

`cites` is `{"commit": id or None, "files": {path: blob id or None}}`, with paths from the repo's
root. A blob id pins a file even if it was never committed; without one, the commit does.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from teamlore.common.cited_files import (
    CHANGED,
    GONE,
    OBJECT_ID,
    UNCHANGED,
    ending_in,
    mentioned_paths,
)
from teamlore.common.text import counted, one_line, shorten
from teamlore.local import checkout

_LARGEST_BYTES = 20 * 1024 * 1024

Cites = Mapping[str, Any]


def cite(text: str, folder: str) -> dict[str, Any] | None:
    """The files of this checkout that the text names, as they are now."""
    if not (words := mentioned_paths(text)) or not (root := checkout.top_level(folder)):
        return None
    tracked: list[str] | None = None
    paths = []
    for word in words:
        nearby = (os.path.realpath(Path(start, word)) for start in (root, folder))
        found = [path for each in nearby if _is_file_in(root, path := os.path.relpath(each, root))]
        if not found:
            if tracked is None:
                tracked = (checkout.git(root, "ls-files", "-z") or "").split("\0")
            found = ending_in(word, tracked)
        paths += found[:1]
    files = blob_ids(root, paths)
    return {"commit": checkout.head_commit(root), "files": files} if files else None


def blob_ids(root: str, paths: Iterable[str]) -> dict[str, str]:
    """Of the working files, as git would store them."""
    present = [path for path in dict.fromkeys(paths) if _is_file_in(root, path)]
    if not present:
        return {}
    ids = checkout.git(root, "hash-object", "--stdin-paths", given="\n".join(present)) or ""
    return dict(zip(present, ids.split(), strict=False))


def check(root: str, cited: Sequence[Cites]) -> list[dict[str, str]]:
    """For each, the state of its files. A file with nothing to compare it with is left out."""
    now = blob_ids(root, (path for each in cited for path in each["files"]))
    unpinned = [
        f"{each['commit']}:{path}"
        for each in cited
        for path, blob in each["files"].items()
        if not blob and _is_object_id(each["commit"]) and _is_relative(path)
    ]
    answers = unpinned and checkout.git(
        root, "cat-file", "--batch-check=%(objecttype) %(objectname)", given="\n".join(unpinned)
    )
    committed = {
        name: answer.removeprefix("blob ")
        for name, answer in zip(unpinned, (answers or "").split("\n"), strict=False)
        if answer.startswith("blob ")
    }

    def state(commit: str | None, path: str, blob: str | None) -> str | None:
        then = blob or committed.get(f"{commit}:{path}")
        if not (then and _is_relative(path)):
            return None
        if path in now:
            return UNCHANGED if now[path] == then else CHANGED
        return None if os.path.lexists(Path(root, path)) else GONE

    return [
        {
            path: found
            for path, blob in each["files"].items()
            if (found := state(each["commit"], path, blob))
        }
        for each in cited
    ]


def overall(states: Mapping[str, str]) -> str | None:
    return next((state for state in (GONE, CHANGED, UNCHANGED) if state in states.values()), None)


def marked(briefing: Mapping[str, Any], root: str | None) -> dict[str, Any]:
    """The briefing with each cited file's state, in the room that the gateway left for that."""
    result = {name: value for name, value in briefing.items() if name != "marks"}
    marks, text = briefing.get("marks") or [], briefing["text"]
    if root and marks:
        found = check(root, [mark["cites"] for mark in marks])
        for mark, states in sorted(zip(marks, found, strict=True), key=lambda pair: -pair[0]["at"]):
            if mark["summary"]:
                note = shorten(_summary(root, mark["cites"]["commit"], states), mark["room"])
            else:
                note = f" [file {overall(states)}]" if states else ""
            text = text[: mark["at"]] + note + text[mark["at"] :]
    return result | {"text": text, "tokens": -(-len(text) // 4)}


def commits_since(root: str, commit: str | None) -> str | None:
    if not _is_object_id(commit):
        return None
    counts = checkout.git(root, "rev-list", "--left-right", "--count", f"{commit}...HEAD", "--")
    if counts is None:
        return "its commit is not in this clone"
    missing, newer = map(int, counts.split())
    if missing:
        return f"HEAD lacks {counted(missing, 'commit')} of it and has {newer:,} more"
    return counted(newer, "new commit") if newer else "no new commit"


def _summary(root: str, commit: str | None, states: Mapping[str, str]) -> str:
    parts = [moved] if (moved := commits_since(root, commit)) else []
    for state in (GONE, CHANGED):
        if paths := [one_line(path, 80) for path in states if states[path] == state]:
            more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
            parts.append(f"{state}: {', '.join(paths[:3])}{more}")
    if overall(states) == UNCHANGED:
        parts.append("its files are as it left them")
    return f"\nSince the handoff, in this checkout: {'; '.join(parts)}." if parts else ""


def _is_object_id(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(OBJECT_ID, value))


def _is_relative(path: str) -> bool:
    """Paths come from other people's sessions, so none may leave the checkout."""
    return path.isprintable() and path[:1] not in '/~"' and ".." not in path.split("/")


def _is_file_in(root: str, path: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if _is_relative(path):
            file = Path(os.path.realpath(Path(root, path)))
            inside = file.is_relative_to(root) and file.is_file()
            return inside and file.stat().st_size <= _LARGEST_BYTES
    return False
