"""The cache from which a tool hook tells whether other work has edited a file.

It lies beside a clone's other cues, and lists the work that git did not show to be finished.
Like them, it is read by hooks that have no time to import much.
"""
# ruff: noqa: PTH118, PTH123, PTH204

from __future__ import annotations

import contextlib
import os
import time

from teamlore.common.home import file_name_for, read_json_object, write_private_json
from teamlore_cli.capture import cues

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.common.json_types import JsonObject
    from teamlore_cli.capture.told import Told

# An older cache is not trusted, and an edit asks the gateway.
_TRUSTED_SECONDS = 300


class Lookup:
    """What the cache says about the files that a tool call edited."""

    def __init__(self, root: str, paths: list[str], session: str, told: Told) -> None:
        self.root = root
        self.is_outdated = is_outdated(root)
        self.paths = paths
        self._told = told
        # Each edited file with each cue that names it.
        self._matches: list[tuple[str, JsonObject]] = []
        for cue in load(root)["work"]:
            for path in paths:
                if _composed(path) in cue["files"] and _is_of_others(cue, root, session):
                    self._matches.append((path, cue))

    def paths_to_ask_about(self) -> list[str]:
        if self.is_outdated:
            return self.paths
        if not self._matches:
            return []
        entries = set(self._told.entries())
        paths = [
            path
            for path, cue in self._matches
            if entries.isdisjoint([told_entry(path, cue["key"]), _checked_entry(path, cue)])
        ]
        return list(dict.fromkeys(paths))

    def note_as_checked(self) -> None:
        """Ask about this work again only once it has further edits."""
        self._told.add([_checked_entry(path, cue) for path, cue in self._matches])


def told_entry(path: str, key: str) -> str:
    """Return the entry that says a conversation was told of a piece of work on a file."""
    return f"work {file_name_for(_composed(path))} {file_name_for(key)}"


def load(root: str) -> JsonObject:
    """Return the cues as `work`, and as `finished` the time of each finished piece, by its id."""
    return read_json_object(_cache_file(root)) or {"work": [], "finished": {}}


def save(root: str, cache: JsonObject) -> None:
    write_private_json(_cache_file(root), cache)


def distrust(root: str) -> None:
    """Have edits ask the gateway, until the cache is saved again."""
    outdated_at = time.time() - _TRUSTED_SECONDS - 1
    with contextlib.suppress(FileNotFoundError):
        os.utime(_cache_file(root), (outdated_at, outdated_at))


def trust(root: str) -> None:
    """Make do with the cache for a while, since the gateway has nothing better."""
    save(root, load(root))


def _cache_file(root: str) -> str:
    return cues.cache_file(root, ".work.json")


def is_outdated(root: str) -> bool:
    """Tell whether a clone's cues are too old to trust. All of them are refreshed together."""
    try:
        return abs(time.time() - os.path.getmtime(_cache_file(root))) > _TRUSTED_SECONDS
    except FileNotFoundError:
        return True


def _checked_entry(path: str, cue: JsonObject) -> str:
    return f"checked {file_name_for(path)} {cue['id']}"


def _is_of_others(cue: JsonObject, root: str, session: str) -> bool:
    if cue["idleAt"] < time.time():
        return False
    # A stored id has the agent's name in front.
    if all(session_id.endswith(f":{session}") for session_id in cue["sessionIds"]):
        return False
    return cue["isShared"] or not _is_checked_out(root, cue["branch"])


def _is_checked_out(root: str, branch: str) -> bool:
    try:
        with open(os.path.join(cues.git_folder(root), "HEAD"), "rb") as file:
            return os.fsdecode(file.read()).strip() == f"ref: refs/heads/{branch}"
    except OSError:
        return False


def _composed(path: str) -> str:
    """Spell accents as the gateway stores them."""
    if path.isascii():
        return path

    import unicodedata

    return unicodedata.normalize("NFC", path)
