"""A folder of continuity files. It records what it wrote, so that it never replaces an edit."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from filelock import FileLock

from teamlore import InvalidRequest
from teamlore.common.home import (
    file_name_for,
    home_directory,
    make_private_directory,
    read_json_object,
    write_private_json,
)
from teamlore.common.scope_paths import slug
from teamlore.ids import digest
from teamlore_cli.continuity import notices
from teamlore_cli.options import RepoBranch

CAPSULES_FOLDER = "task-capsules"
SNAPSHOTS_FOLDER = "snapshots"

# This file marks a folder as teamlore's, and lists the files that were written.
_MARKER_FILE = ".written-by-teamlore"
_MAX_NAME_CHARS = 48
_DIGEST_CHARS = 8
_MAX_SLUG_CHARS = _MAX_NAME_CHARS - len("-") - _DIGEST_CHARS


class Origin(TypedDict):
    """What a file that is read back was written from."""

    repo: str
    branch: str | None
    notice: str


def safe_file_name(name: str) -> str:
    """Turn any name into a short file name. Two names that differ get different ones."""
    if slug(name) == name and len(name) <= _MAX_NAME_CHARS:
        return name
    short_slug = slug(name)[:_MAX_SLUG_CHARS]
    short_digest = digest(name)[:_DIGEST_CHARS]
    # The slug may be empty, and a leading "-" would look like an option.
    return f"{short_slug}-{short_digest}".lstrip("-")


def default_folder(repo: str) -> Path:
    """Return the folder in teamlore's home that a repo's files go to."""
    return home_directory() / "continuity" / safe_file_name(repo)


class Folder:
    """Each file is named by its path within the folder. To change any, use `opened`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._marker = path / _MARKER_FILE
        record = read_json_object(self._marker) or {}
        # The digest of each file as it was written.
        self._digests: dict[str, str] = record.get("digests", {})
        self.origins: dict[str, Origin] = record.get("origins", {})
        # Never saved: if a run fails before it has reported an edit, the next one finds it again.
        self._accepted: dict[str, bytes] = {}
        self.is_ours = self._marker.exists()
        if self.is_ours and not record:
            # An older release kept no digests, so any of its pages may hold an edit.
            for pages in (CAPSULES_FOLDER, SNAPSHOTS_FOLDER):
                for page in (path / pages).glob("*.md"):
                    self._digests[f"{pages}/{page.name}"] = ""

    @property
    def names(self) -> list[str]:
        """The files that teamlore has written."""
        return list(self._digests)

    def edit_of(self, name: str) -> bytes | None:
        """Return a file's content, if it is there and is not what teamlore wrote."""
        try:
            data = (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        if _digest_of(data) == self._digests.get(name) or data == self._accepted.get(name):
            return None
        return data

    def written_for(self, name: str) -> RepoBranch | None:
        origin = self.origins.get(name)
        return RepoBranch(origin["repo"], origin["branch"], None) if origin else None

    def accept(self, name: str, edit: bytes) -> None:
        """Note that an edit is stored elsewhere, so that the file may be replaced."""
        self._accepted[name] = edit

    def keep_copy(self, name: str, edit: bytes) -> Path:
        """Write an edit to a new file beside the edited one."""
        file = self.path / name
        tag = _digest_of(edit)[:_DIGEST_CHARS]
        copy = file.with_name(f"{file.stem}.edited-{tag}{file.suffix}")
        copy.write_bytes(edit)
        self.accept(name, edit)
        return copy

    def write(self, name: str, text: str) -> Path | None:
        """Write a file. If it held an edit, return the path of the copy that keeps that."""
        data = text.encode()
        edit = self.edit_of(name)
        copy = None
        # An older release wrote no notice.
        if edit and edit not in (data, notices.remove(text).encode()):
            copy = self.keep_copy(name, edit)
        file = self.path / name
        make_private_directory(file.parent)
        # An editor that has the file open would report a change, even to the same text.
        if not file.exists() or file.read_bytes() != data:
            file.write_bytes(data)
        self._digests[name] = _digest_of(data)
        return copy

    def delete(self, name: str) -> Path | None:
        """Delete a file. If it held an edit, return the path of the copy that keeps that."""
        edit = self.edit_of(name)
        copy = self.keep_copy(name, edit) if edit else None
        (self.path / name).unlink(missing_ok=True)
        del self._digests[name]
        self.origins.pop(name, None)
        return copy

    def refuse_to_overwrite(self, names: Iterable[str]) -> None:
        """Raise if the folder is not teamlore's, and has one of the files."""
        if self.is_ours:
            return
        for name in names:
            if (self.path / name).exists():
                raise InvalidRequest(
                    f"{self.path / name} is not teamlore's. Choose another folder."
                )

    def save_record(self) -> None:
        if self._digests:
            write_private_json(self._marker, {"digests": self._digests, "origins": self.origins})


def unread_edits(path: Path) -> list[Path]:
    """List the folder's files that have an edit which is not read back yet."""
    folder = Folder(path)
    try:
        return [path / name for name in folder.origins if folder.edit_of(name) is not None]
    except OSError:
        # Whoever writes the files next reports it.
        return []


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Folder]:
    """Yield the folder under a lock, since all of a repo's worktrees write to one."""
    locks = make_private_directory(home_directory() / "continuity" / ".locks")
    try:
        with FileLock(locks / file_name_for(str(path.resolve()))):
            folder = Folder(path)
            try:
                yield folder
            finally:
                folder.save_record()
    except OSError as error:
        raise InvalidRequest(f"Cannot write {error.filename}: {error.strerror}.") from None


def _digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
