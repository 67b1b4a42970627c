"""Read and write the folder's files: inside it, under its lock, and all or none."""

import contextlib
import json
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from teamlore import NotFound
from teamlore.common.home import read_json_object
from teamlore.common.scope_paths import slug
from teamlore.common.text import one_line
from teamlore.local import checkout
from teamlore_cli.notes.rejection import Rejection

NAME = ".agent-memory"
INDEX, SHARED_NOTES = "index.md", "local/current.shared.md"
_CATEGORIES = re.compile(
    r"(?:(?P<index>index)|(?P<conventions>conventions)|(?P<decisions>decisions)|(?P<pitfalls>pitfalls)"
    r"|(?P<modules>modules/[^/]+)|(?P<archive>archive/[^/]+)|(?P<current>local/current\.[^/]+)"
    r"|(?P<sessions>sessions/[^/]+))\.md"
)
DURABLE = ("conventions", "decisions", "pitfalls", "modules")
LOCK_SECONDS = 10
_JOURNAL = "meta/journal.json"


def category_of(path: str) -> str | None:
    return found.lastgroup if (found := _CATEGORIES.fullmatch(path)) else None


def root_around(start: Path) -> Path:
    """The nearest folder with notes, no higher than the checkout. Else where they would go."""
    start = start.resolve()
    top = Path(checkout.top_level(str(start)) or start.anchor)
    inside = (each for each in (start, *start.parents) if each.is_relative_to(top))
    usual = start if top == Path(start.anchor) else top
    return next((each for each in inside if os.path.lexists(each / NAME)), usual)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self.path = root, root / NAME

    def require(self) -> "Folder":
        if not self.locate("meta").parent.is_dir():
            message = f"{self.root} has no {NAME}/. Run `teamlore notes init` there."
            raise NotFound(message, code="notes_not_found")
        return self

    def branch(self) -> str | None:
        return checkout.current_branch(str(self.root))

    def branch_notes(self) -> str:
        return notes_of_branch(self.branch())

    def locate(self, path: str) -> Path:
        """No link is followed, since one could also lead from one category into another."""
        parts, shown = path.split("/"), one_line(path, 80)
        if {"", ".", ".."} & set(parts) or "\\" in path or not path.isprintable():
            raise Rejection("invalid_path", f"{shown!r} is no plain path inside {NAME}/.")
        if any(len(part.encode()) > 200 for part in parts):
            raise Rejection("invalid_path", f"{shown!r} is too long.")
        if any(self.path.joinpath(*parts[:end]).is_symlink() for end in range(len(parts) + 1)):
            raise Rejection("invalid_path", f"{shown!r} leads through a symbolic link.")
        return self.path.joinpath(*parts)

    def read(self, path: str) -> str | None:
        """Bytes that are not UTF-8 come back as they went in."""
        file = self.locate(path)
        try:
            data = file.read_bytes() if stat.S_ISREG(file.stat().st_mode) else None
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Rejection("read_error", f"Cannot read {path}: {error.strerror}.") from None
        if data is None or b"\0" in data:
            raise Rejection("read_error", f"{path} is not a text file in UTF-8.")
        return data.decode(errors="surrogateescape")

    def notes(self) -> tuple[dict[str, str], dict[str, str]]:
        """By path: each Markdown file's text, and why the others cannot be read."""
        found = (*self.path.glob("*.md"), *self.path.glob("*/*.md"))
        texts, faults = {}, {}
        for path in sorted(
            filter(category_of, (f.relative_to(self.path).as_posix() for f in found))
        ):
            try:
                texts[path] = self.read(path) or ""
            except Rejection as fault:
                faults[path] = fault.message
        return texts, faults

    @contextlib.contextmanager
    def locked(self, seconds: float | None = None) -> Iterator[None]:
        try:
            with FileLock(
                self.locate("meta/lock"), timeout=LOCK_SECONDS if seconds is None else seconds
            ):
                self._roll_back()
                yield
        except Timeout:
            raise Rejection(
                "lock_held", "Another process is changing the notes. Try again."
            ) from None
        except OSError as error:
            raise Rejection(
                "write_error", f"Cannot write {error.filename or NAME}: {error.strerror}."
            ) from None

    def write(self, changes: Mapping[str, str | None]) -> None:
        """Under the lock. None deletes. After a crash, the next to lock undoes what was begun."""
        self._put(
            _JOURNAL, json.dumps({path: [self.read(path), new] for path, new in changes.items()})
        )
        try:
            for path, new in changes.items():
                self._put(path, new)
        except BaseException:
            self._roll_back()
            raise
        self._put(_JOURNAL, None)

    def _roll_back(self) -> None:
        for path, change in (read_json_object(self.locate(_JOURNAL)) or {}).items():
            match change:
                # Unless someone has edited the file since.
                case [str() | None as old, new] if self.read(path) == new:
                    self._put(path, old)
        self._put(_JOURNAL, None)

    def _put(self, path: str, text: str | None) -> None:
        file = self.locate(path)
        if text is None:
            file.unlink(missing_ok=True)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.locate(f"meta/{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as written:
                written.write(text.encode(errors="surrogateescape"))
                written.flush()
                os.fsync(written.fileno())
            if file.exists():
                draft.chmod(stat.S_IMODE(file.stat().st_mode))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def notes_of_branch(branch: str | None) -> str:
    return f"local/current.{slug(branch) or 'branch'}.md" if branch else SHARED_NOTES
