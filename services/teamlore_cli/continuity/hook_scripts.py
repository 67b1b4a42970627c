"""Add teamlore to one git hook, beside what it does already.

A hook that is a shell script gets a block of lines between two marker comments. Any other hook is
moved to a subfolder, and replaced by a script that runs the block and then the moved hook.
"""

import contextlib
import os
import re
from pathlib import Path

from teamlore import Conflict

_TEAMLORE_BLOCK = re.compile(
    rb"^# teamlore: begin\n(?:(?!^# teamlore: begin\n).)*?^# teamlore: end\n",
    re.DOTALL | re.MULTILINE,
)
# Such as "#!/bin/sh -e" or "#!/usr/bin/env bash".
_SHELL_SHEBANG = re.compile(rb"#!(?=[^\n\r]*+\n)[^\n]*\b(?:ba|da|z|k)?sh\b[^\n\r]*\n")
# A moved hook keeps its file name, because many scripts check their own name.
_MOVED_HOOKS_FOLDER = "before-teamlore"

_EMPTY_SCRIPT = b"#!/bin/sh\n# Written by teamlore.\n"
# Runs the moved hook of the same name, if it is executable.
_CALL_MOVED_HOOK = (
    f'kept="$(dirname "$0")/{_MOVED_HOOKS_FOLDER}/$(basename "$0")"\n'
    '[ ! -x "$kept" ] || exec "$kept" "$@"\n'
)
_WRAPPER_SCRIPT = _EMPTY_SCRIPT + _CALL_MOVED_HOOK.encode()


def has_block(hook: Path) -> bool:
    return _TEAMLORE_BLOCK.search(_read_script(hook)) is not None


def add_block(hook: Path, command: str) -> None:
    """Add a shell command to a hook that git runs."""
    if os.path.lexists(hook) and not _can_add_block(hook):
        _move_aside(hook)
        _create(hook, _WRAPPER_SCRIPT)
    add_block_to_shell_script(hook, command)


def add_block_to_shell_script(hook: Path, command: str) -> None:
    """Add a command to a script that a shell runs, whether or not it has a shebang."""
    if hook.is_symlink():
        raise Conflict(f"{hook} is a link, so teamlore cannot add to it. Make it a file.")
    if not hook.exists():
        _create(hook, _EMPTY_SCRIPT)
    # Drop the block of an earlier install, so that it is not there twice.
    script = _TEAMLORE_BLOCK.sub(b"", hook.read_bytes())
    block = f"# teamlore: begin\n{command}\n# teamlore: end\n".encode()
    # The block goes first, because the rest of the script may exit early.
    shebang = _SHELL_SHEBANG.match(script)
    start = shebang.end() if shebang else 0
    hook.write_bytes(script[:start] + block + script[start:])


def remove_block(hook: Path) -> None:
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


def _can_add_block(hook: Path) -> bool:
    """Tell whether the hook is an executable shell script, and not a symlink."""
    if hook.is_symlink() or not _SHELL_SHEBANG.match(_read_script(hook)):
        return False
    return os.access(hook, os.X_OK)


def _create(hook: Path, script: bytes) -> None:
    hook.write_bytes(script)
    hook.chmod(0o755)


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
