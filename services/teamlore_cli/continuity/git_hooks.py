"""Add teamlore to a repo's git hooks, beside what they do already.

A hook that is a shell script gets a block of lines between two marker comments. Any other hook is
moved to a subfolder, and replaced by a script that runs the block and then the moved hook.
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

# Repos can share a hooks folder (core.hooksPath). Only those with this git setting are recorded.
_ENABLED_SETTING = "teamlore.githooks"
_TEAMLORE_BLOCK = re.compile(
    rb"^# teamlore: begin\n.*?^# teamlore: end\n", re.DOTALL | re.MULTILINE
)
# Such as "#!/bin/sh -e" or "#!/usr/bin/env bash".
_SHELL_SHEBANG = re.compile(rb"#![^\n]*\b(?:ba|da|z|k)?sh\b[^\n\r]*\n")
# A moved hook keeps its file name, because many scripts check their own name.
_MOVED_HOOKS_FOLDER = "before-teamlore"

_EMPTY_SCRIPT = b"#!/bin/sh\n# Written by teamlore.\n"
# Runs the moved hook of the same name, if it is executable.
_CALL_MOVED_HOOK = (
    f'kept="$(dirname "$0")/{_MOVED_HOOKS_FOLDER}/$(basename "$0")"\n'
    '[ ! -x "$kept" ] || exec "$kept" "$@"\n'
)
_WRAPPER_SCRIPT = _EMPTY_SCRIPT + _CALL_MOVED_HOOK.encode()


class GitHooks:
    """The hooks of the checkout that contains a folder."""

    def __init__(self, folder: Path) -> None:
        root = checkout.top_level(str(folder))
        if not root:
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        self._root = root
        self.folder = self._rev_parse_path("--git-path", "hooks")

    def installed(self) -> list[str]:
        """Name the hooks that call teamlore."""
        if checkout.git(self._root, "config", _ENABLED_SETTING) != "true":
            return []
        return [
            name for name in KNOWN_HOOKS if _TEAMLORE_BLOCK.search(_read_script(self.folder / name))
        ]

    def install(self, names: Iterable[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            _add_block(self.folder / name)
        checkout.git_or_raise(self._root, "config", _ENABLED_SETTING, "true")

    def uninstall(self) -> None:
        """Stop recording this repo. The scripts stay if other repos share them."""
        checkout.git(self._root, "config", "--unset", _ENABLED_SETTING)
        if self._may_be_shared():
            return
        for name in KNOWN_HOOKS:
            _remove_block(self.folder / name)

    def _may_be_shared(self) -> bool:
        """Tell whether the hooks folder is outside this repo, so that others may use it too."""
        git_directory = self._rev_parse_path("--git-common-dir")
        if self.folder.is_relative_to(git_directory):
            return False
        return not self.folder.is_relative_to(self._root)

    def _rev_parse_path(self, *options: str) -> Path:
        path = checkout.git_or_raise(self._root, "rev-parse", "--path-format=absolute", *options)
        return Path(path)


def _add_block(hook: Path) -> None:
    # Drop the block of an earlier install, so that it is not there twice.
    script = _TEAMLORE_BLOCK.sub(b"", _read_script(hook))
    if not os.path.lexists(hook):
        script = _EMPTY_SCRIPT
    elif not _can_add_block(hook, script):
        _move_aside(hook)
        script = _WRAPPER_SCRIPT

    is_new = not hook.exists()
    # The block goes first, because the rest of the script may exit early.
    shebang, _, rest = script.partition(b"\n")
    hook.write_bytes(shebang + b"\n" + _block_for(hook.name) + rest)
    if is_new:
        hook.chmod(0o755)


def _can_add_block(hook: Path, script: bytes) -> bool:
    """Tell whether the hook is an executable shell script, and not a symlink."""
    if hook.is_symlink() or not _SHELL_SHEBANG.match(script):
        return False
    return os.access(hook, os.X_OK)


def _remove_block(hook: Path) -> None:
    script = _read_script(hook)
    if not _TEAMLORE_BLOCK.search(script):
        return
    rest = _TEAMLORE_BLOCK.sub(b"", script)
    was_written_by_teamlore = rest in (_EMPTY_SCRIPT, _WRAPPER_SCRIPT)
    if was_written_by_teamlore:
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
    """Move a file. A relative symlink is rewritten, so that it keeps its target."""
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
    """Return the shell lines that call teamlore, if the repo has enabled that."""
    command = shlex.join([*program(), "git-hook", name])
    is_disabled = f'[ "$(git config {_ENABLED_SETTING})" != true ]'
    # The closing `|| :` ignores a failure, so that teamlore never blocks a git command.
    line = f"{is_disabled} || {command} </dev/null >/dev/null 2>&1 || :"
    return os.fsencode(f"# teamlore: begin\n{line}\n# teamlore: end\n")
