"""Add teamlore to a repo's git hooks, beside what they do already."""

import contextlib
import os
import re
import shlex
from pathlib import Path

from teamlore import Conflict, InvalidRequest
from teamlore.local import checkout
from teamlore_cli.program import program

USUAL = ("post-commit", "post-merge")
KNOWN = (*USUAL, "pre-commit", "post-checkout")
# A folder of hooks can serve many repos, and only those that asked are recorded.
_SWITCH = "teamlore.githooks"
_BLOCK = re.compile(rb"^# teamlore: begin\n.*?^# teamlore: end\n", re.DOTALL | re.MULTILINE)
_SHELL = re.compile(rb"#![^\n]*\b(?:ba|da|z|k)?sh\b[^\n\r]*\n")
# A hook keeps its name in there, since many a script acts on that.
_KEPT = "before-teamlore"
_ALONE = b"#!/bin/sh\n# Written by teamlore.\n"
_WRAPPER = (
    _ALONE
    + (
        f'kept="$(dirname "$0")/{_KEPT}/$(basename "$0")"\n[ ! -x "$kept" ] || exec "$kept" "$@"\n'
    ).encode()
)


class GitHooks:
    def __init__(self, folder: Path) -> None:
        if not (root := checkout.top_level(str(folder))):
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        self._root = root
        self.folder = Path(
            checkout.required_git(
                root, "rev-parse", "--path-format=absolute", "--git-path", "hooks"
            )
        )

    def installed(self) -> list[str]:
        is_on = checkout.git(self._root, "config", _SWITCH) == "true"
        return [name for name in KNOWN if is_on and _BLOCK.search(_read(self.folder / name))]

    def install(self, names: list[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            file, kept = self.folder / name, self.folder / _KEPT / name
            script = _BLOCK.sub(b"", _read(file)) if os.path.lexists(file) else _ALONE
            # Another language, a link or a hook that is turned off cannot take our lines.
            if os.path.lexists(file) and (
                file.is_symlink() or not (_SHELL.match(script) and os.access(file, os.X_OK))
            ):
                if os.path.lexists(kept):
                    raise Conflict(f"{kept} is in the way. Move it, and run this again.")
                _move(file, kept)
                script = _WRAPPER
            # First, since the rest may exit.
            first, _, rest = script.partition(b"\n")
            is_new = not file.exists()
            file.write_bytes(first + b"\n" + _block(name) + rest)
            if is_new:
                file.chmod(0o755)
        checkout.required_git(self._root, "config", _SWITCH, "true")

    def uninstall(self) -> None:
        checkout.git(self._root, "config", "--unset", _SWITCH)
        for file in (self.folder / name for name in KNOWN if not self._serves_other_repos()):
            script, found = _BLOCK.subn(b"", _read(file))
            if found and script in (_ALONE, _WRAPPER):
                file.unlink()
                if os.path.lexists(kept := self.folder / _KEPT / file.name):
                    _move(kept, file)
                    with contextlib.suppress(OSError):
                        kept.parent.rmdir()
            elif found:
                file.write_bytes(script)

    def _serves_other_repos(self) -> bool:
        common = checkout.required_git(
            self._root, "rev-parse", "--path-format=absolute", "--git-common-dir"
        )
        return not any(map(self.folder.is_relative_to, (self._root, common)))


def _move(hook: Path, to: Path) -> None:
    to.parent.mkdir(exist_ok=True)
    if hook.is_symlink() and not hook.readlink().is_absolute():
        to.symlink_to(os.path.relpath(hook.parent / hook.readlink(), to.parent))
        hook.unlink()
    else:
        hook.rename(to)


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _block(name: str) -> bytes:
    command = shlex.join([*program(), "git-hook", name])
    line = f'[ "$(git config {_SWITCH})" != true ] || {command} </dev/null >/dev/null 2>&1 || :'
    return os.fsencode(f"# teamlore: begin\n{line}\n# teamlore: end\n")
