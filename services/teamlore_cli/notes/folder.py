"""Read and write the files in `.agent-memory/`. Writes are locked and atomic."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from teamlore import NotFound
from teamlore.common.home import read_json_object
from teamlore.common.text import one_line
from teamlore.local import checkout
from teamlore_cli.notes.paths import FOLDER_NAME, category_of
from teamlore_cli.notes.rejection import Rejection

LOCK_SECONDS = 10
_LOCK_PATH = "meta/lock"
# The undo log. It exists only during a write, and maps each path to [old text, new text].
_JOURNAL_PATH = "meta/journal.json"
_MAX_NAME_BYTES = 200
_SHOWN_PATH_CHARS = 80

# The new text of each file, by path. None deletes the file.
Changes = Mapping[str, str | None]


class Notes(NamedTuple):
    """The folder's Markdown files, by path."""

    texts: dict[str, str]
    # The error message for each file that cannot be read.
    errors: dict[str, str]


def root_around(start: Path) -> Path:
    """Return the nearest directory that has notes, looking no higher than the checkout.

    If there is none, return the directory where they would go.
    """
    start = start.resolve()
    filesystem_root = Path(start.anchor)
    top = Path(checkout.top_level(str(start)) or filesystem_root)
    for directory in (start, *start.parents):
        if directory.is_relative_to(top) and os.path.lexists(directory / FOLDER_NAME):
            return directory
    is_in_a_checkout = top != filesystem_root
    return top if is_in_a_checkout else start


def size_on_disk(text: str) -> int:
    """Return the size in bytes of a text from `Folder.read`."""
    return len(text.encode(errors="surrogateescape"))


class Folder:
    """The `.agent-memory/` folder of the directory `root`. It need not exist yet."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / FOLDER_NAME

    @classmethod
    def find(cls, start: Path) -> "Folder":
        """Return the nearest folder of notes at or above a directory, or raise `NotFound`."""
        folder = cls(root_around(start))
        # Called only to raise if `.agent-memory/` or its `meta/` is a symbolic link.
        folder.locate("meta")
        if not folder.path.is_dir():
            message = f"{folder.root} has no {FOLDER_NAME}/. Run `teamlore notes init` there."
            raise NotFound(message, code="notes_not_found")
        return folder

    def branch(self) -> str | None:
        """Return the branch that is checked out, if any."""
        return checkout.current_branch(str(self.root))

    def locate(self, path: str) -> Path:
        """Return the file that a path names, and refuse a path that could leave the folder.

        Symbolic links are refused even within the folder, where they could cross categories.
        """
        names = path.split("/")
        shown = one_line(path, _SHOWN_PATH_CHARS)
        has_special_name = any(name in ("", ".", "..") for name in names)
        if has_special_name or "\\" in path or not path.isprintable():
            raise Rejection("invalid_path", f"{shown!r} is no plain path inside {FOLDER_NAME}/.")
        if any(len(name.encode()) > _MAX_NAME_BYTES for name in names):
            raise Rejection("invalid_path", f"{shown!r} is too long.")

        file = self.root
        for name in (FOLDER_NAME, *names):
            file = file / name
            if file.is_symlink():
                raise Rejection("invalid_path", f"{shown!r} leads through a symbolic link.")
        return file

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if it does not exist.

        Bytes that are not UTF-8 are escaped, so that writing the text puts them back unchanged.
        """
        file = self.locate(path)
        try:
            # Reading a named pipe would wait for ever.
            is_regular = stat.S_ISREG(file.stat().st_mode)
            data = file.read_bytes() if is_regular else None
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Rejection("read_error", f"Cannot read {path}: {error.strerror}.") from None
        if data is None or b"\0" in data:
            raise Rejection("read_error", f"{path} is not a text file in UTF-8.")
        return data.decode(errors="surrogateescape")

    def read_notes(self) -> Notes:
        """Read every Markdown file that has a category, in the order of their paths."""
        files = [*self.path.glob("*.md"), *self.path.glob("*/*.md")]
        paths = [file.relative_to(self.path).as_posix() for file in files]
        notes = Notes(texts={}, errors={})
        for path in sorted(paths):
            if category_of(path) is None:
                continue
            try:
                notes.texts[path] = self.read(path) or ""
            except Rejection as rejection:
                notes.errors[path] = rejection.message
        return notes

    @contextlib.contextmanager
    def locked(self, seconds: float | None = None) -> Iterator[None]:
        """Hold the folder's lock, after undoing any write that a crash cut short."""
        timeout = LOCK_SECONDS if seconds is None else seconds
        try:
            with FileLock(self.locate(_LOCK_PATH), timeout=timeout):
                self._roll_back()
                yield
        except Timeout:
            message = "Another process is changing the notes. Try again."
            raise Rejection("lock_held", message) from None
        except OSError as error:
            message = f"Cannot write {error.filename or FOLDER_NAME}: {error.strerror}."
            raise Rejection("write_error", message) from None

    def write(self, changes: Changes) -> None:
        """Make all of the changes, or none. The caller holds the lock."""
        journal = {path: [self.read(path), new] for path, new in changes.items()}
        self._write_file(_JOURNAL_PATH, json.dumps(journal))
        try:
            for path, new in changes.items():
                self._write_file(path, new)
        except BaseException:
            self._roll_back()
            raise
        self._write_file(_JOURNAL_PATH, None)

    def _roll_back(self) -> None:
        """Restore the files in the journal, except those that someone has edited since."""
        journal = read_json_object(self.locate(_JOURNAL_PATH)) or {}
        for path, entry in journal.items():
            # An entry of any other shape is damaged, and is skipped.
            match entry:
                case [str() | None as old, new] if self.read(path) == new:
                    self._write_file(path, old)
        self._write_file(_JOURNAL_PATH, None)

    def _write_file(self, path: str, text: str | None) -> None:
        """Replace one file atomically, keeping its permissions. None deletes it."""
        file = self.locate(path)
        if text is None:
            file.unlink(missing_ok=True)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        temporary = self.locate(f"meta/{os.urandom(8).hex()}.tmp")
        try:
            with temporary.open("xb") as stream:
                stream.write(text.encode(errors="surrogateescape"))
                stream.flush()
                os.fsync(stream.fileno())
            if file.exists():
                temporary.chmod(stat.S_IMODE(file.stat().st_mode))
            temporary.replace(file)
        finally:
            temporary.unlink(missing_ok=True)
