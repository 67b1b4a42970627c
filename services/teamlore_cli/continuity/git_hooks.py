"""Add teamlore to a repo's git hooks, beside what they do already.

A shell script gets a marked block of lines. Any other hook moves to a subfolder, and a wrapper that
holds the block calls it.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from teamlore import Conflict, InvalidRequest
from teamlore.local import checkout
from teamlore_cli.program import program

DEFAULT_HOOKS = ("post-commit", "post-merge")
KNOWN_HOOKS = (*DEFAULT_HOOKS, "pre-commit", "post-checkout")

# A folder of hooks can serve many repos. Only those with this git setting are recorded.
_SWITCH = "teamlore.githooks"
_BLOCK = re.compile(rb"^# teamlore: begin\n.*?^# teamlore: end\n", re.DOTALL | re.MULTILINE)
# Such as "#!/bin/sh -e" or "#!/usr/bin/env bash".
_SHELL_SHEBANG = re.compile(rb"#![^\n]*\b(?:ba|da|z|k)?sh\b[^\n\r]*\n")
# A hook keeps its name in there, since many a script acts on that.
_MOVED_HOOKS_FOLDER = "before-teamlore"

_EMPTY_SCRIPT = b"#!/bin/sh\n# Written by teamlore.\n"
_CALL_MOVED_HOOK = (
    f'kept="$(dirname "$0")/{_MOVED_HOOKS_FOLDER}/$(basename "$0")"\n'
    '[ ! -x "$kept" ] || exec "$kept" "$@"\n'
)
_WRAPPER_SCRIPT = _EMPTY_SCRIPT + _CALL_MOVED_HOOK.encode()


class GitHooks:
    """The hooks of the checkout around a folder."""

    def __init__(self, folder: Path) -> None:
        root = checkout.top_level(str(folder))
        if not root:
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        self._root = root
        self.folder = self._ask_for_path("--git-path", "hooks")

    def installed(self) -> list[str]:
        """Name the hooks that call teamlore."""
        if checkout.git(self._root, "config", _SWITCH) != "true":
            return []
        return [name for name in KNOWN_HOOKS if _BLOCK.search(_read_script(self.folder / name))]

    def install(self, names: Iterable[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            _add_block(self.folder / name)
        checkout.git_or_raise(self._root, "config", _SWITCH, "true")

    def uninstall(self) -> None:
        """Stop recording this repo. The scripts stay if other repos share them."""
        checkout.git(self._root, "config", "--unset", _SWITCH)
        if self._may_serve_other_repos():
            return
        for name in KNOWN_HOOKS:
            _remove_block(self.folder / name)

    def _may_serve_other_repos(self) -> bool:
        git_directory = self._ask_for_path("--git-common-dir")
        if self.folder.is_relative_to(git_directory):
            return False
        return not self.folder.is_relative_to(self._root)

    def _ask_for_path(self, *options: str) -> Path:
        path = checkout.git_or_raise(self._root, "rev-parse", "--path-format=absolute", *options)
        return Path(path)


def _add_block(hook: Path) -> None:
    script = _BLOCK.sub(b"", _read_script(hook))
    if not os.path.lexists(hook):
        script = _EMPTY_SCRIPT
    elif not _can_take_block(hook, script):
        _move_aside(hook)
        script = _WRAPPER_SCRIPT

    is_new = not hook.exists()
    # The block goes first, since the rest may exit.
    shebang, _, rest = script.partition(b"\n")
    hook.write_bytes(shebang + b"\n" + _block_for(hook.name) + rest)
    if is_new:
        hook.chmod(0o755)


def _can_take_block(hook: Path, script: bytes) -> bool:
    """Tell whether shell lines can be added: not to a link, another language or a disabled hook."""
    if hook.is_symlink() or not _SHELL_SHEBANG.match(script):
        return False
    return os.access(hook, os.X_OK)


def _remove_block(hook: Path) -> None:
    script = _read_script(hook)
    if not _BLOCK.search(script):
        return
    rest = _BLOCK.sub(b"", script)
    if rest in (_EMPTY_SCRIPT, _WRAPPER_SCRIPT):
        hook.unlink()
        _move_back(hook)
    else:
        hook.write_bytes(rest)


def _move_aside(hook: Path) -> None:
    moved = hook.parent / _MOVED_HOOKS_FOLDER / hook.name
    if os.path.lexists(moved):
        raise Conflict(f"{moved} is in the way. Move it, and run this again.")
    _move(hook, moved)


def _move_back(hook: Path) -> None:
    moved = hook.parent / _MOVED_HOOKS_FOLDER / hook.name
    if not os.path.lexists(moved):
        return
    _move(moved, hook)
    # This fails while other hooks are still in there.
    with contextlib.suppress(OSError):
        moved.parent.rmdir()


def _move(source: Path, destination: Path) -> None:
    """Move a file. A relative link keeps leading to the same place."""
    destination.parent.mkdir(exist_ok=True)
    if source.is_symlink() and not source.readlink().is_absolute():
        target = source.parent / source.readlink()
        destination.symlink_to(os.path.relpath(target, destination.parent))
        source.unlink()
    else:
        source.rename(destination)


def _read_script(hook: Path) -> bytes:
    return hook.read_bytes() if hook.is_file() else b""


def _block_for(name: str) -> bytes:
    """Write the lines that call teamlore if the repo has asked for it. They never fail."""
    command = shlex.join([*program(), "git-hook", name])
    line = f'[ "$(git config {_SWITCH})" != true ] || {command} </dev/null >/dev/null 2>&1 || :'
    return os.fsencode(f"# teamlore: begin\n{line}\n# teamlore: end\n")
