"""Ask git which repo and branch a folder is. Only clients do this, never the gateway."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teamlore.common.scope_keys import key_for_path, key_for_remote, normalise_key
from teamlore.errors import Conflict, InvalidRequest, first_line


def repo_key(folder: str) -> str:
    """The normalised remote, else a key made from the path. The folder need not exist."""
    # A path recorded on another system must not be read as relative to this process.
    if not Path(folder).is_absolute():
        return key_for_path(folder)
    url = git(folder, "remote", "get-url", "origin")
    if url is None and (remotes := git(folder, "remote")):
        url = git(folder, "remote", "get-url", remotes.split()[0])
    if key := key_for_remote(url or ""):
        return key
    # Worktrees and subfolders share the main checkout's `.git`.
    if common := git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir"):
        return key_for_path(common.removesuffix("/.git"))
    return key_for_path(os.path.realpath(folder))


def current_branch(folder: str) -> str | None:
    return git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def head_commit(folder: str) -> str | None:
    return git(folder, "rev-parse", "--quiet", "--verify", "HEAD")


def top_level(folder: str) -> str | None:
    return git(folder, "rev-parse", "--show-toplevel") if Path(folder).is_absolute() else None


def folder_meant(given: Mapping[str, Any], resolved: Mapping[str, Any]) -> str | None:
    """The checkout that a call is about: the one that it names, or this process's."""
    if resolved.get("scope", "repo") != "repo" or not resolved.get("scopeKey"):
        return None
    named = given.get("repoPath") or given.get("cwd")
    folder = _absolute(named if isinstance(named, str | Path) else "")
    return folder if not given.get("scopeKey") or repo_key(folder) == resolved["scopeKey"] else None


def resolve_paths(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Replace `repoPath` and `cwd` with the `scopeKey` that they stand for."""
    resolved = dict(arguments)
    repo_path, cwd = resolved.pop("repoPath", None), resolved.pop("cwd", None)
    key, folder = resolved.get("scopeKey"), repo_path or cwd
    if key and isinstance(key, str):
        # A remote URL may hold a password.
        resolved["scopeKey"] = normalise_key(key)
    elif folder and not key and resolved.get("scope") != "shared":
        resolved["scopeKey"] = key_of_folder(folder)
    return resolved


def key_of_folder(given: object) -> str:
    if not isinstance(given, str | Path) or "\0" in str(given):
        raise InvalidRequest("repoPath and cwd must be paths.")
    return repo_key(_absolute(given))


def _absolute(folder: str | Path) -> str:
    # `Path.expanduser` raises for an unknown user.
    return str(Path(os.path.expanduser(folder)).absolute())  # noqa: PTH111


def git(folder: str, *arguments: str, given: str = "") -> str | None:
    """None if it fails or prints nothing."""
    try:
        return required_git(folder, *arguments, given=given, seconds=10) or None
    except Conflict:
        return None


def required_git(folder: str, *arguments: str, given: str = "", seconds: float = 600) -> str:
    # Inside a git hook these would point every folder at the hook's own repo.
    hidden = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
            input=os.fsencode(given),
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Conflict(f"git cannot be run ({first_line(error)}).", code="git_failed") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Conflict(f"git {arguments[0]} failed: {cause}", code="git_failed")
    return os.fsdecode(done.stdout).strip()
