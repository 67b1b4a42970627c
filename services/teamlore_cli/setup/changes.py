"""Work out what edits do to a repo's files, show it, and apply it in each file's own encoding."""

import codecs
import contextlib
import difflib
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from teamlore_cli.setup.edits import FileEdit, UnusableFile

_DIFF_CONTEXT_LINES = 2


class TextFile(NamedTuple):
    """A file as it was found."""

    # With Unix line ends. None if there is no file.
    text: str | None
    encoding: str = "utf-8"
    newline: str = "\n"


@dataclass(frozen=True)
class Change:
    """The creation, rewriting or deletion of one file."""

    root: Path
    # The file's path, relative to `root`.
    name: str
    original: TextFile
    # None to delete the file.
    new_text: str | None

    def diff(self) -> str:
        old_text = self.original.text
        lines = difflib.unified_diff(
            (old_text or "").splitlines(),
            (self.new_text or "").splitlines(),
            fromfile="(none)" if old_text is None else self.name,
            tofile="(none)" if self.new_text is None else self.name,
            n=_DIFF_CONTEXT_LINES,
            lineterm="",
        )
        return "\n".join(lines)

    def apply(self) -> None:
        path = (self.root / self.name).resolve()
        if self.new_text is None:
            path.unlink()
            self._remove_empty_folders_above(path)
        else:
            self._write_atomically(path, self.new_text)

    def _write_atomically(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_file = path.with_name(f".{path.name}.{os.getpid()}")
        temporary_file.write_text(
            text,
            encoding=self.original.encoding,
            errors="backslashreplace",
            newline=self.original.newline,
        )
        if self.original.text is not None:
            shutil.copymode(path, temporary_file)
        temporary_file.replace(path)

    def _remove_empty_folders_above(self, path: Path) -> None:
        folder = path.parent
        # `rmdir` fails at the first folder that is not empty.
        with contextlib.suppress(OSError):
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    # A sentence for each file that cannot be edited.
    problems: list[str] = field(default_factory=list)


def plan_changes(root: Path, edits: Iterable[FileEdit], *, remove: bool) -> Plan:
    """Work out one change for each file, from all the edits of that file."""
    # Grouped by real path, because agents can share a file through a symbolic link.
    edits_by_file: dict[str, list[FileEdit]] = {}
    for edit in edits:
        edits_by_file.setdefault(os.path.realpath(root / edit.path), []).append(edit)

    plan = Plan()
    for edits_of_file in edits_by_file.values():
        try:
            if change := plan_change(root, edits_of_file, remove=remove):
                plan.changes.append(change)
        except UnusableFile as reason:
            name = edits_of_file[0].path
            plan.problems.append(f"{name} is left as it is: {reason}. Mend it and run this again.")
    return plan


def plan_change(root: Path, edits: Sequence[FileEdit], *, remove: bool) -> Change | None:
    """Run the edits of one file in turn. Return None if the file is as it should be."""
    name = edits[0].path
    original = _read(root, name)
    text = original.text
    if remove and "teamlore" not in (text or ""):
        # There is nothing to remove, so it does not matter whether the file can be parsed.
        return None
    for edit in edits:
        text = edit.remove(text) if remove else edit.add(text)

    is_linked = any((root / edit.path).is_symlink() for edit in edits)
    if text is None and original.text and is_linked:
        # Empty the file instead of deleting it, which would leave the link dangling.
        text = "{}\n" if name.endswith(".json") else ""

    if text == original.text:
        return None
    return Change(root, name, original, text)


def _read(root: Path, name: str) -> TextFile:
    path = root / name
    try:
        if not path.resolve().is_relative_to(root):
            raise UnusableFile("it is a link to a place outside this repo")
        if not path.exists():
            return TextFile(text=None)
        data = path.read_bytes()
    except (OSError, RuntimeError) as error:
        # `resolve` raises `RuntimeError` for a loop of links.
        raise UnusableFile(f"it cannot be read ({error})") from None

    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    newline = "\r\n" if b"\r\n" in data else "\n"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise UnusableFile("it is not UTF-8") from None
    return TextFile(text.replace("\r\n", "\n"), encoding, newline)
