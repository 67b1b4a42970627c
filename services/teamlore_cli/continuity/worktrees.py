"""A git worktree and branch for each agent session. Nothing here deletes a file."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from teamlore import Conflict, InvalidRequest
from teamlore.common.home import (
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.local import checkout
from teamlore_cli.continuity.files import file_name

Mapping = dict[str, Any]


class Worktrees:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        if not (
            common := checkout.git(
                self._folder, "rev-parse", "--path-format=absolute", "--git-common-dir"
            )
        ):
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        # By clone, since a worktree belongs to one.
        self._home = (
            home_directory().resolve()
            / "worktrees"
            / file_name(common.removesuffix("/.git")[-200:])
        )

    def ensure(self, session: str) -> Mapping:
        path, branch = self._home / file_name(session), f"codex/session/{file_name(session)}"
        with self._mappings() as known:
            is_registered = str(path) in self._registered()
            if is_new := not (is_registered and (path / ".git").exists()):
                if path.exists() and (not path.is_dir() or any(path.iterdir())):
                    raise Conflict(
                        f"{path} is in use, and is no worktree of this repo.",
                        code="folder_occupied",
                    )
                if not checkout.head_commit(self._folder):
                    raise InvalidRequest("The repo has no commit to start a worktree from.")
                has_branch = checkout.git(
                    self._folder, "rev-parse", "--verify", f"refs/heads/{branch}"
                )
                start = [str(path), branch] if has_branch else ["-b", branch, str(path)]
                # Git still lists a worktree whose folder was deleted.
                checkout.required_git(
                    self._folder, "worktree", "add", *["--force"] * is_registered, *start
                )
            known[session] = {
                "sessionId": session,
                "worktreePath": str(path),
                "branch": branch,
                "usedAt": time.time(),
            }
            return known[session] | {"created": is_new}

    def listed(self) -> list[Mapping]:
        with self._mappings() as known:
            return [_with_state(each) for each in known.values()]

    def prune(self, stale_days: float | None) -> list[Mapping]:
        """Forget those that are gone, or old with nothing uncommitted."""
        cutoff = time.time() - stale_days * 86_400 if stale_days is not None else 0
        with self._mappings() as known:
            states = map(_with_state, list(known.values()))
            doomed = [
                each
                for each in states
                if not each["exists"] or (each["usedAt"] < cutoff and not each["dirty"])
            ]
            for each in doomed:
                del known[each["sessionId"]]
            return doomed

    def _registered(self) -> list[str]:
        lines = checkout.required_git(self._folder, "worktree", "list", "--porcelain").split("\n")
        return [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]

    @contextlib.contextmanager
    def _mappings(self) -> Iterator[dict[str, Mapping]]:
        file = make_private_directory(self._home) / ".sessions.json"
        with FileLock(self._home / ".lock"):
            yield (known := read_json_object(file) or {})
            write_private_json(file, known)


def _with_state(mapping: Mapping) -> Mapping:
    exists = Path(path := mapping["worktreePath"], ".git").exists()
    return mapping | {
        "exists": exists,
        "dirty": exists and bool(checkout.git(path, "status", "--porcelain")),
    }
