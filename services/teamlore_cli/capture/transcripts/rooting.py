"""Make changed files' paths relative to the repo's root, so that they are valid in any clone."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from teamlore.local import checkout
from teamlore_cli.capture.transcripts.turns import Turn

top_level = lru_cache(maxsize=64)(checkout.top_level)


def is_folder(path: str) -> bool:
    """Say whether a path from a transcript is a folder on this machine."""
    # `Path.is_dir` would raise if permission is denied.
    return os.path.isabs(path) and os.path.isdir(path)  # noqa: PTH112, PTH117


def with_path_from_root(turn: Turn, cwd: str | None) -> Turn:
    """Rewrite a changed file's path. Readers give it from `cwd`, which may be a subfolder."""
    fact = turn.changed_file()
    if fact is None or not cwd or not is_folder(cwd) or fact.path.startswith("~"):
        return turn

    file = Path(cwd, fact.path)
    folder = os.path.realpath(file.parent)
    root = _root_for(folder, cwd, turn.folder or cwd)
    if root is None or not Path(folder).is_relative_to(root):
        return turn
    fact.path = str(Path(folder, file.name).relative_to(root))
    metadata = turn.metadata | {"fact": fact.as_json()}
    return replace(turn, content=str(fact), metadata=metadata, folder=root)


def _root_for(folder: str, cwd: str, working_folder: str) -> str | None:
    """Return the root from which the paths of the files in a folder are given."""
    start_root = top_level(cwd)
    root = top_level(folder)
    if root is None or root == start_root:
        return start_root
    if start_root is None:
        # The agent was started above the checkout.
        return root
    # A worktree can lie inside the checkout, or beside it.
    if checkout.repo_key(root) == checkout.repo_key(start_root):
        return root
    has_moved_there = root == top_level(working_folder)
    if has_moved_there and not Path(root).is_relative_to(start_root):
        return root
    return start_root
