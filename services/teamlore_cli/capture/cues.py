"""The cache from which a tool hook tells whether the gateway has anything to say.

For each clone, it holds the names of the files that have lessons, and for each failure that has a
hint its signature's digest and a few words. It is outside the spool, which is slower to find.
"""
# ruff: noqa: PTH110, PTH113, PTH118, PTH119, PTH120, PTH123, PTH204

from __future__ import annotations

import os
import sys
import time

from teamlore.common.home import file_name_for, home_path, read_json_object, write_private_json
from teamlore.errors import Forbidden, NotFound

TYPE_CHECKING = False
if TYPE_CHECKING:
    from teamlore.common.json_types import JsonObject
    from teamlore.local.connection import Connection

FOLDER = "cues"
_FRESH_SECONDS = 60


def refresh(connection: Connection, repo: str, folder: str) -> None:
    """Fetch a repo's cues, and cache them for the checkout around a folder."""
    try:
        cues = connection.post("/v1/get_hook_cues", {"scopeKey": repo})["result"]
    except (NotFound, Forbidden):
        # An older gateway lacks the operation, and a token may be allowed only to write.
        cues = {"files": [], "failures": []}
    write_private_json(cache_file(root_of(folder) or folder), {"repo": repo, **cues})


def keep_fresh(folder: str) -> None:
    """Have old cues refreshed in the background. Teammates work while a conversation runs."""
    root = root_of(folder) or folder
    path = cache_file(root)
    try:
        if abs(time.time() - os.path.getmtime(path)) < _FRESH_SECONDS:
            return
        # So that the next hooks start no process of their own, even if this one fails.
        os.utime(path)
    except OSError:
        return

    import subprocess

    subprocess.Popen(
        # `-P` keeps the working directory off the import path.
        [sys.executable, "-P", "-m", "teamlore_cli.capture.cues_process", root],
        # If the process inherited the hook's pipes, the agent would wait for it to exit.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def cached(root: str) -> JsonObject | None:
    """Return the result of `get_hook_cues` for a checkout, and its key as `repo`."""
    return read_json_object(cache_file(root))


def are_cached(folder: str, repo: str) -> bool:
    return (cached(root_of(folder) or folder) or {}).get("repo") == repo


def root_of(folder: str) -> str | None:
    """Return the root of the checkout around a folder, if there is one. It starts no git."""
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def git_folder(root: str) -> str:
    """Return a checkout's own git folder. A worktree's is inside that of its clone."""
    git_path = os.path.join(root, ".git")
    if not os.path.isfile(git_path):
        return git_path
    with open(git_path, "rb") as file:
        link = os.fsdecode(file.read()).removeprefix("gitdir:").strip()
    return os.path.join(root, link)


def cache_file(root: str, suffix: str = ".json") -> str:
    """Name the file after the clone's `.git`, so that a new worktree has cues from the start."""
    git_path = git_folder(root)
    worktrees = os.path.dirname(git_path)
    if os.path.basename(worktrees) == "worktrees" and worktrees != root:
        git_path = os.path.dirname(worktrees)
    name = file_name_for(os.path.realpath(git_path))
    return os.path.join(home_path(), FOLDER, name + suffix)
