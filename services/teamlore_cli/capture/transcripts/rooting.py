"""Make changed files' paths relative to the repo's root, so that they are valid in any clone."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from teamlore.local import checkout
from teamlore_cli.capture.transcripts.turns import Turn

_top_level = lru_cache(maxsize=64)(checkout.top_level)


def with_path_from_root(turn: Turn, cwd: str | None) -> Turn:
    """Rewrite a changed file's path. Readers give it from `cwd`, which may be a subfolder."""
    fact = turn.changed_file()
    if fact is None or not cwd:
        return turn
    path = _path_from_root(fact.path, cwd)
    if path is None:
        return turn
    fact.path = path
    return replace(turn, content=str(fact), metadata=turn.metadata | {"fact": fact.as_json()})


def _path_from_root(path: str, cwd: str) -> str | None:
    """Return the path from the root, or None if it is outside the repo's local checkouts."""
    session_root = _top_level(cwd)
    if not session_root or path.startswith("~"):
        return None

    file = Path(cwd, path)
    folder = os.path.realpath(file.parent)
    # A worktree can lie inside the checkout, or beside it.
    root = _top_level(folder) or session_root
    if root != session_root and checkout.repo_key(root) != checkout.repo_key(cwd):
        return None
    if not Path(folder).is_relative_to(root):
        return None
    return str(Path(folder, file.name).relative_to(root))
