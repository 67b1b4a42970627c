"""Ask git which repo and branch a folder is. Only clients do this, never the gateway."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from teamlore.common.scope_keys import key_for_path, key_for_remote, literal_key
from teamlore.errors import Conflict, InvalidRequest, first_line
from teamlore.local import ssh_aliases, working_directory

_QUERY_TIMEOUT_SECONDS = 10
_COMMAND_TIMEOUT_SECONDS = 600
# Git sets these inside its hooks. If inherited, they would make every folder look like that repo.
_REMOVED_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
# The first of these that exists is the default branch.
_DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
    "refs/heads/trunk",
)


class Branches(NamedTuple):
    """A clone's local branches and those of its remotes, named without the remote."""

    # None if HEAD is detached, or has no commit yet.
    current: str | None
    default: str | None
    # The id of each branch's tip, by its full ref.
    refs: dict[str, str]

    def local_tip(self, name: str) -> str | None:
        return self.refs.get(f"refs/heads/{name}")

    def tips(self, name: str) -> list[str]:
        """List the commits that a branch is at, here and on the remotes."""
        tips = (tip for ref, tip in self.refs.items() if ref.endswith(name) and _name(ref) == name)
        return list(dict.fromkeys(tips))


def repo_key(folder: str) -> str:
    """Return the normalised remote, or else a key made from the path. The folder need not exist."""
    # A path recorded on another system must not be read as relative to this process.
    if not Path(folder).is_absolute():
        return key_for_path(folder)
    if not os.path.isdir(folder):  # noqa: PTH112
        folder = _checkout_around(folder) or folder
    return key_of_remote(_remote_url(folder) or "") or _path_key(folder)


def former_keys(folder: str) -> list[str]:
    """List the other keys that a checkout's work may be stored under.

    These are its key before it had a remote, and those that its remote had in earlier releases.
    """
    url = _remote_url(folder) or ""
    current_key = key_of_remote(url)
    if current_key is None:
        return []
    keys = dict.fromkeys([literal_key(url), key_for_remote(url), _path_key(folder)])
    return [key for key in keys if key and key != current_key]


def key_of_remote(url: str) -> str | None:
    """Return the key of a remote, whose host may be an alias in this user's SSH configuration."""
    return key_for_remote(ssh_aliases.with_real_host(url))


def key_of_folder(folder: object) -> str:
    """Return the repo key of a `repoPath` or `cwd` argument, which may be relative."""
    if not isinstance(folder, str | Path) or "\0" in str(folder):
        raise InvalidRequest("repoPath and cwd must be paths.")
    return repo_key(absolute_path(folder))


def current_branch(folder: str) -> str | None:
    """Return the branch that is checked out, or None if HEAD is detached."""
    return git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def default_branch(folder: str) -> str | None:
    """Return the default branch's full ref, if there is one.

    The remote's branch is preferred, since unpushed commits are not shared with the team yet.
    """
    listing = git(folder, "for-each-ref", "--format=%(refname)", *_DEFAULT_BRANCHES) or ""
    existing = listing.split()
    for branch in _DEFAULT_BRANCHES:
        if branch in existing:
            return branch
    return None


def branches(folder: str) -> Branches:
    """List every branch, with one process."""
    line_format = "--format=%(objectname)%00%(HEAD)%00%(refname)%00%(symref)"
    listing = git(folder, "for-each-ref", line_format, "refs/heads", "refs/remotes")
    current = None
    refs = {}
    # `origin/HEAD` stands for another ref, and any other ref for itself.
    targets = {}
    for line in listing.split("\n") if listing else []:
        tip, head_mark, ref, target = line.split("\0")
        targets[ref] = target or ref
        if not target:
            refs[ref] = tip
        if head_mark == "*":
            current = _name(ref)
    default = next((_name(targets[ref]) for ref in _DEFAULT_BRANCHES if ref in targets), None)
    return Branches(current, default, refs)


def head_commit(folder: str) -> str | None:
    """Return the id of HEAD, or None if there is no commit yet."""
    return git(folder, "rev-parse", "--quiet", "--verify", "HEAD")


def top_level(folder: str) -> str | None:
    """Return the root of the checkout around an absolute folder, or None if there is none."""
    if not Path(folder).is_absolute():
        return None
    return git(folder, "rev-parse", "--show-toplevel")


def superproject(folder: str) -> str | None:
    """Return the root of the checkout that has this folder's repo as a submodule, if any."""
    return git(folder, "rev-parse", "--show-superproject-working-tree")


def common_git_directory(folder: str) -> str | None:
    """Return the main checkout's `.git`, which its worktrees and subfolders share."""
    return git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")


def absolute_path(folder: str | Path) -> str:
    """Expand `~` and make the path absolute, without following links."""
    # `Path.expanduser` raises for an unknown user.
    path = Path(os.path.expanduser(folder))  # noqa: PTH111
    if path.is_absolute():
        return str(path)
    return str(working_directory.require() / path)


def path_in_repo(path: str, folder: str) -> str:
    """Write a file of the checkout around `folder` from its root, as in `/src/app.py`.

    A folder gets a final slash. A relative path that names nothing here is returned as it is,
    since it may be the end of a path, or a file that is gone.
    """
    root = top_level(folder)
    if root is None or "\0" in path:
        return path
    whole = Path(folder, os.path.expanduser(path))  # noqa: PTH111
    is_explicit = Path(path).is_absolute() or path.startswith(("./", "../"))
    if not is_explicit and not os.path.lexists(whole):
        return path
    real = Path(os.path.realpath(whole))
    if not real.is_relative_to(root):
        return path
    rooted = "/" + real.relative_to(root).as_posix()
    return f"{rooted}/" if os.path.isdir(real) else rooted  # noqa: PTH112


def git(folder: str, *arguments: str, stdin: str = "") -> str | None:
    """Run git and return what it prints, or None if it fails or prints nothing."""
    try:
        return git_or_raise(folder, *arguments, stdin=stdin, seconds=_QUERY_TIMEOUT_SECONDS) or None
    except Conflict:
        return None


def ask(folder: str, *arguments: str, lines: Iterable[str]) -> str:
    """Run a query that reads lines. Raise `Conflict` if it fails, since silence is an answer."""
    stdin = "".join(f"{line}\n" for line in lines)
    return git_or_raise(folder, *arguments, stdin=stdin, seconds=_QUERY_TIMEOUT_SECONDS)


def git_or_raise(
    folder: str, *arguments: str, stdin: str = "", seconds: float = _COMMAND_TIMEOUT_SECONDS
) -> str:
    """Run git and return what it prints. Raise `Conflict` if it fails."""
    environment = {
        name: value for name, value in os.environ.items() if name not in _REMOVED_VARIABLES
    }
    # A partial clone must not fetch missing objects from the network.
    environment["GIT_NO_LAZY_FETCH"] = "1"
    # Otherwise `git status` locks and rewrites the index, and the user's own commands may fail.
    environment["GIT_OPTIONAL_LOCKS"] = "0"
    try:
        process = subprocess.run(
            # By default git writes each byte of a name such as `Größe.md` as an octal escape.
            ["git", "-C", folder, "-c", "core.quotePath=false", *arguments],
            env=environment,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Conflict(f"git cannot be run ({first_line(error)}).", code="git_failed") from None
    if process.returncode != 0:
        last_line = process.stderr.decode(errors="replace").strip().split("\n")[-1]
        raise Conflict(f"git {arguments[0]} failed: {last_line}", code="git_failed")
    return os.fsdecode(process.stdout).strip()


def _name(ref: str) -> str:
    """Return `fix/x` for `refs/heads/fix/x` and for `refs/remotes/origin/fix/x`."""
    if ref.startswith("refs/heads/"):
        return ref.removeprefix("refs/heads/")
    _remote, _, name = ref.removeprefix("refs/remotes/").partition("/")
    return name


def _path_key(folder: str) -> str:
    if git_directory := common_git_directory(folder):
        return key_for_path(git_directory.removesuffix("/.git"))
    return key_for_path(os.path.realpath(folder))


def _checkout_around(removed_folder: str) -> str | None:
    """Return the root of the checkout in which a folder lay, such as a worktree that is gone."""
    # `Path.is_dir` raises for a name that is too long, or a folder that may not be read.
    existing = filter(os.path.isdir, Path(os.path.realpath(removed_folder)).parents)
    root = top_level(str(next(existing, "/")))
    # A repo of dotfiles lies around every project in the home folder, and owns none of them.
    if root is None or Path.home().resolve().is_relative_to(root):
        return None
    return root


def _remote_url(folder: str) -> str | None:
    """Return the URL of `origin`, or else of the first remote."""
    if url := git(folder, "remote", "get-url", "origin"):
        return url
    if remotes := git(folder, "remote"):
        return git(folder, "remote", "get-url", remotes.split()[0])
    return None
