"""Record which files a text cites, and later ask git whether they have changed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from teamlore.common.cited_files import (
    CHANGED,
    GONE,
    OBJECT_ID,
    UNCHANGED,
    ending_in,
    mentioned_paths,
)
from teamlore.common.text import counted, one_line
from teamlore.local import checkout

_MAX_FILE_BYTES = 20 * 1024 * 1024
_MAX_PATHS_LISTED = 3
_PATH_CHARS = 80
# `str.isprintable` would also refuse the spaces and joiners of Japanese and Persian names.
_UNSAFE_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

# By path: UNCHANGED, CHANGED or GONE.
FileStates = dict[str, str]


class Cites(TypedDict):
    """The JSON of `teamlore.common.cites.Cites`, without pydantic, which is too slow for hooks.

    A file's blob id identifies the cited content, even if that was never committed. If the id is
    None, the cited content is the file as of `commit`.
    """

    commit: str | None
    # Each file's blob id, by its path from the repo's root.
    files: Mapping[str, str | None]


class Mark(TypedDict):
    """A place in a briefing's text where the gateway left room for the state of cited files."""

    # The character offset in the text at which the state is inserted.
    at: int
    # The maximum length of the inserted text.
    room: int
    cites: Cites
    # True for a sentence about a whole handoff. False for a label such as `[file changed]`.
    summary: bool


def cite(text: str, folder: str) -> Cites | None:
    """Record the files of this checkout that the text names, as they are now."""
    words = mentioned_paths(text)
    if not words:
        return None
    root = checkout.top_level(folder)
    if not root:
        return None
    files = blob_ids(root, _paths_named(words, root, folder))
    if not files:
        return None
    return Cites(commit=checkout.head_commit(root), files=files)


def blob_ids(root: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the id that git would store each working file under. Missing files are left out."""
    existing = [path for path in dict.fromkeys(paths) if _is_file_in(root, path)]
    if not existing:
        return {}
    ids = checkout.git(root, "hash-object", "--stdin-paths", stdin="\n".join(existing)) or ""
    # Not strict, because there are no ids if git failed.
    return dict(zip(existing, ids.split(), strict=False))


def file_states(root: str, citations: Sequence[Cites]) -> list[FileStates]:
    """Return the states of each citation's files, except those whose cited content is unknown."""
    paths: list[str] = []
    for cites in citations:
        paths.extend(cites["files"])
    working_blobs = blob_ids(root, paths)
    committed_blobs = _committed_blob_ids(root, citations)
    return [_states_of_citation(root, cites, working_blobs, committed_blobs) for cites in citations]


def worst_state(states: FileStates) -> str | None:
    """Return the worst of the states, or None if there is none."""
    for state in (GONE, CHANGED, UNCHANGED):
        if state in states.values():
            return state
    return None


def describe_files(states: FileStates) -> list[str]:
    """Say which files are gone and which have changed, as parts of a summary."""
    if worst_state(states) == UNCHANGED:
        return ["its files are as it left them"]
    parts = []
    for state in (GONE, CHANGED):
        paths = [path for path in states if states[path] == state]
        if paths:
            parts.append(f"{state}: {_list_first_few(paths)}")
    return parts


def summary_line(parts: Sequence[str]) -> str:
    """Join the parts of a summary into the line that goes under a briefing's heading."""
    if not parts:
        return ""
    return f"\nSince the handoff, in this checkout: {'; '.join(parts)}."


def commits_since(root: str, commit: str | None) -> str | None:
    """Say in words how HEAD has moved since the commit."""
    if not _is_object_id(commit):
        return None
    # This prints two counts: the commits that only `commit` has, and those that only HEAD has.
    counts = checkout.git(root, "rev-list", "--left-right", "--count", f"{commit}...HEAD", "--")
    if counts is None:
        return "its commit is not in this clone"
    missing, newer = map(int, counts.split())
    if missing:
        return f"HEAD lacks {counted(missing, 'commit')} of it and has {newer:,} more"
    if newer:
        return counted(newer, "new commit")
    return "no new commit"


def _paths_named(words: Iterable[str], root: str, folder: str) -> list[str]:
    """Read each word as a path from the root or the folder, or else as the end of a path."""
    paths = []
    tracked: list[str] | None = None
    for word in words:
        if path := _existing_path(word, root, folder):
            paths.append(path)
            continue
        if tracked is None:
            tracked = (checkout.git(root, "ls-files", "-z") or "").split("\0")
        paths.extend(ending_in(word, tracked))
    return paths


def _existing_path(word: str, root: str, folder: str) -> str | None:
    for start in (root, folder):
        path = os.path.relpath(os.path.realpath(Path(start, word)), root)
        if _is_file_in(root, path):
            return path
    return None


def _committed_blob_ids(root: str, citations: Iterable[Cites]) -> dict[str, str]:
    """Look up the blob ids of the files that were cited without one, keyed by `COMMIT:PATH`."""
    names = []
    for cites in citations:
        for path, blob in cites["files"].items():
            if not blob and _is_object_id(cites["commit"]) and stays_inside(path):
                names.append(f"{cites['commit']}:{path}")
    if not names:
        return {}
    answers = checkout.git(
        root, "cat-file", "--batch-check=%(objecttype) %(objectname)", stdin="\n".join(names)
    )
    blobs = {}
    # Not strict, because there are no answers if git failed.
    for name, answer in zip(names, (answers or "").split("\n"), strict=False):
        if answer.startswith("blob "):
            blobs[name] = answer.removeprefix("blob ")
    return blobs


def _states_of_citation(
    root: str, cites: Cites, working_blobs: dict[str, str], committed_blobs: dict[str, str]
) -> FileStates:
    states = {}
    for path, blob in cites["files"].items():
        cited_blob = blob or committed_blobs.get(f"{cites['commit']}:{path}")
        if not cited_blob or not stays_inside(path):
            continue
        if path in working_blobs:
            states[path] = UNCHANGED if working_blobs[path] == cited_blob else CHANGED
        elif not os.path.lexists(Path(root, path)):
            states[path] = GONE
    return states


def _list_first_few(paths: list[str]) -> str:
    listed = ", ".join(one_line(path, _PATH_CHARS) for path in paths[:_MAX_PATHS_LISTED])
    if len(paths) > _MAX_PATHS_LISTED:
        return f"{listed} and {len(paths) - _MAX_PATHS_LISTED} more"
    return listed


def _is_object_id(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(OBJECT_ID, value) is not None


def stays_inside(path: str) -> bool:
    """Tell whether the path stays in the checkout. Paths come from other people's sessions."""
    if not path or _UNSAFE_CHARACTER.search(path):
        return False
    # Git would read a leading quote as the start of an escaped name.
    return not path.startswith(("/", "~", '"')) and ".." not in path.split("/")


def _is_file_in(root: str, path: str) -> bool:
    """Tell whether the path leads to a file inside the checkout that is small enough to hash."""
    if not stays_inside(path):
        return False
    try:
        file = Path(os.path.realpath(Path(root, path)))
        if not file.is_relative_to(root) or not file.is_file():
            return False
        return file.stat().st_size <= _MAX_FILE_BYTES
    except (OSError, ValueError):
        return False
