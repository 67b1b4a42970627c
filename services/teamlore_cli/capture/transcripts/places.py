"""Tell whether a folder that a transcript names belongs to the conversation's repo.

Git is asked if the folder is on this machine. Otherwise the paths alone decide.
"""

import os
import re
from functools import lru_cache
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from teamlore.local import checkout
from teamlore_cli.capture.transcripts.rooting import is_folder, top_level
from teamlore_cli.capture.transcripts.shell_steps import joined
from teamlore_cli.capture.transcripts.state import ReaderState

_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/tmp|var/folders)/|.*/AppData/Local/Temp/")
# Where agents and people usually put worktrees, from the checkout's root.
_USUAL_WORKTREE = re.compile(r"(?:\.worktrees|\.\w+/worktrees)/[^/]+")

_repo_key = lru_cache(maxsize=64)(checkout.repo_key)


def folder_from_root(state: ReaderState, folder: str) -> str | None:
    """Return a folder as a POSIX path from its checkout's root: "" at the root, None outside."""
    if state.cwd is None:
        return None
    start = state.cwd
    start_root = None
    if is_folder(start):
        folder = os.path.realpath(folder)
        start_root = top_level(start)
        root = top_level(folder) if is_folder(folder) else None
        if root and root != start_root and _is_worked_in(state, root, start_root):
            return path_below(root, folder)
        start = start_root or os.path.realpath(start)

    for worktree in state.worktrees:
        if (below := path_below(worktree, folder)) is not None:
            return below
    below = path_below(start, folder)
    if below and (usual := _USUAL_WORKTREE.match(below)):
        return below[usual.end() :].removeprefix("/")
    return below


def is_elsewhere(state: ReaderState, folder: str) -> bool:
    """Say whether a folder is surely no part of the repo: it is temporary, or in another repo.

    Any other folder outside the checkout may be a worktree that cannot be seen from here.
    """
    if state.cwd is None or folder_from_root(state, folder) is not None:
        return False
    if _TEMPORARY.match(f"{folder}/"):
        return True
    if any(path_below(scratch, folder) is not None for scratch in state.new_repos):
        return True
    return is_folder(state.cwd) and is_folder(folder) and top_level(folder) is not None


# A transcript names the same few folders in every record.
@lru_cache(maxsize=256)
def path_below(parent: str, path: str) -> str | None:
    """Return a path from one of its parents: "" for the parent itself, None if it is not below."""
    # Windows compares paths without regard to case.
    path_type: type[PurePath] = PureWindowsPath if PureWindowsPath(parent).drive else PurePosixPath
    child = path_type(joined(parent, path))
    if not child.is_relative_to(parent):
        return None
    return "/".join(child.relative_to(parent).parts)


def _is_worked_in(state: ReaderState, root: str, start_root: str | None) -> bool:
    """Say whether another checkout is a worktree, or one that `Filing` moves the turns to."""
    if start_root is None:
        return not _TEMPORARY.match(root) or path_below(state.cwd or "", root) is not None
    if _repo_key(root) == _repo_key(start_root):
        return True
    # A submodule's folders count from the checkout around it.
    if path_below(start_root, root) is not None:
        return False
    return state.prompt_folder is not None and root == top_level(state.prompt_folder)
