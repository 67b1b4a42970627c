"""A git worktree and branch for each agent session. Nothing here deletes a file."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from filelock import FileLock

from teamlore import Conflict, InvalidRequest
from teamlore.common.home import (
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.local import checkout
from teamlore_cli.continuity.folder import safe_file_name

_SECONDS_PER_DAY = 86_400
# A clone's folder of worktrees is named after this many characters from the end of its path.
_MAX_CLONE_PATH_CHARS = 200


class Worktree(TypedDict):
    """The stored record of a session's worktree."""

    sessionId: str
    worktreePath: str
    branch: str
    usedAt: float


class EnsuredWorktree(Worktree):
    created: bool


class WorktreeState(Worktree):
    exists: bool
    # Whether it holds uncommitted work.
    dirty: bool


class Worktrees:
    """The session worktrees of the clone that contains a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        git_directory = checkout.common_git_directory(self._folder)
        if not git_directory:
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        # Each clone of a repo has its own folder, because a worktree belongs to one clone.
        clone_path = git_directory.removesuffix("/.git")
        folder_name = safe_file_name(clone_path[-_MAX_CLONE_PATH_CHARS:])
        self._worktrees_folder = home_directory().resolve() / "worktrees" / folder_name

    def ensure(self, session: str) -> EnsuredWorktree:
        """Create the session's worktree if it is missing, and record the time of use."""
        name = safe_file_name(session)
        path = self._worktrees_folder / name
        branch = f"codex/session/{name}"
        with self._locked_sessions() as sessions:
            is_registered = str(path) in self._registered_paths()
            exists = is_registered and (path / ".git").exists()
            if not exists:
                self._add(path, branch, is_registered=is_registered)
            worktree = Worktree(
                sessionId=session, worktreePath=str(path), branch=branch, usedAt=time.time()
            )
            sessions[session] = worktree
        return {**worktree, "created": not exists}

    def by_session(self) -> dict[str, Worktree]:
        with self._locked_sessions() as sessions:
            return sessions

    def states(self) -> list[WorktreeState]:
        """List the sessions' worktrees, each with its present state."""
        with self._locked_sessions() as sessions:
            return [_state_of(worktree) for worktree in sessions.values()]

    def prune(self, stale_days: float | None) -> list[WorktreeState]:
        """Forget the worktrees that are gone, or old with nothing uncommitted, and return them."""
        # With a cutoff of 0, no worktree counts as old.
        cutoff = 0 if stale_days is None else time.time() - stale_days * _SECONDS_PER_DAY
        forgotten = []
        with self._locked_sessions() as sessions:
            for worktree in list(sessions.values()):
                state = _state_of(worktree)
                is_abandoned = state["usedAt"] < cutoff and not state["dirty"]
                if is_abandoned or not state["exists"]:
                    del sessions[state["sessionId"]]
                    forgotten.append(state)
        return forgotten

    def _add(self, path: Path, branch: str, *, is_registered: bool) -> None:
        if _is_occupied(path):
            raise Conflict(
                f"{path} is in use, and is no worktree of this repo.", code="folder_occupied"
            )
        if not checkout.head_commit(self._folder):
            raise InvalidRequest("The repo has no commit to start a worktree from.")
        command = ["worktree", "add"]
        if is_registered:
            # Git still lists a worktree whose folder was deleted.
            command.append("--force")
        branch_commit = checkout.git(self._folder, "rev-parse", "--verify", f"refs/heads/{branch}")
        if branch_commit:
            command += [str(path), branch]
        else:
            command += ["-b", branch, str(path)]
        checkout.git_or_raise(self._folder, *command)

    def _registered_paths(self) -> list[str]:
        lines = checkout.git_or_raise(self._folder, "worktree", "list", "--porcelain").split("\n")
        return [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]

    @contextlib.contextmanager
    def _locked_sessions(self) -> Iterator[dict[str, Worktree]]:
        """Yield the worktrees by session, under a lock, and save any change to them."""
        file = make_private_directory(self._worktrees_folder) / ".sessions.json"
        with FileLock(self._worktrees_folder / ".lock"):
            sessions = read_json_object(file) or {}
            yield sessions
            write_private_json(file, sessions)


def _is_occupied(path: Path) -> bool:
    """Tell whether anything but an empty folder is at the path."""
    if path.is_dir():
        return any(path.iterdir())
    return path.exists()


def _state_of(worktree: Worktree) -> WorktreeState:
    path = worktree["worktreePath"]
    exists = Path(path, ".git").exists()
    # `checkout.git` returns None if git prints nothing, as it does for a clean worktree.
    dirty = exists and checkout.git(path, "status", "--porcelain") is not None
    return {**worktree, "exists": exists, "dirty": dirty}
