"""Make the paths of changed files start at the repo's root, so that they hold in any clone."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from teamlore.common.facts import FileChanged
from teamlore.local import checkout
from teamlore_cli.capture.transcripts.reader import Turn

_top_level = lru_cache(maxsize=64)(checkout.top_level)


def changed_file(turn: Turn) -> FileChanged | None:
    fact = turn.metadata.get("fact", {})
    return FileChanged.model_validate(fact) if fact.get("type") == "file" else None


def rooted(turn: Turn, cwd: str | None) -> Turn:
    """Readers give paths from the session's folder, which may be a subfolder."""
    if not (cwd and (fact := changed_file(turn)) and _top_level(cwd)):
        return turn
    file = Path(cwd, fact.path)
    folder = os.path.realpath(file.parent)
    # A worktree can lie inside the checkout, or beside it.
    root = _top_level(folder) or _top_level(cwd) or cwd
    is_ours = root == _top_level(cwd) or checkout.repo_key(root) == checkout.repo_key(cwd)
    if fact.path.startswith("~") or not (is_ours and Path(folder).is_relative_to(root)):
        return turn
    fact.path = str(Path(folder, file.name).relative_to(root))
    return replace(turn, content=str(fact), metadata=turn.metadata | {"fact": fact.as_json()})
