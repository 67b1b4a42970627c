"""An edit of one file in a repo: how teamlore's part goes in, and how it comes out."""

from collections.abc import Callable
from typing import NamedTuple

# Takes a file's text and returns its new text. None stands for no file. Raises `UnusableFile`.
TextEdit = Callable[[str | None], str | None]

_MARKDOWN_SIGNATURE = (
    "<!-- Written by `teamlore setup`. Delete this line to keep your own edits. -->"
)


class UnusableFile(Exception):
    """The file must be left as it is, for the reason given."""


class FileEdit(NamedTuple):
    """How to add and remove an edit. Both keep other content, so edits can share a file."""

    # Relative to the repo's root.
    path: str
    add: TextEdit
    remove: TextEdit
    # True for a file of one person's settings, which `setup` keeps out of git.
    is_personal: bool = False


def whole_file(path: str, content: str, signature: str = _MARKDOWN_SIGNATURE) -> FileEdit:
    """Write or delete a whole file. An existing file without the signature line is left alone."""

    def is_owned_by_user(text: str | None) -> bool:
        return text is not None and signature not in text

    def add(text: str | None) -> str | None:
        return text if is_owned_by_user(text) else f"{content}\n{signature}\n"

    def remove(text: str | None) -> str | None:
        return text if is_owned_by_user(text) else None

    return FileEdit(path, add, remove)
