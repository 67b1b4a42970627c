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
    """Both directions of an edit. Neither touches what is not teamlore's, so edits compose."""

    # From the repo's root.
    path: str
    add: TextEdit
    remove: TextEdit


def whole_file(path: str, content: str, signature: str = _MARKDOWN_SIGNATURE) -> FileEdit:
    """Write a file that is all teamlore's, for as long as it bears the signature line."""

    def is_the_users(text: str | None) -> bool:
        return text is not None and signature not in text

    def add(text: str | None) -> str | None:
        return text if is_the_users(text) else f"{content}\n{signature}\n"

    def remove(text: str | None) -> str | None:
        return text if is_the_users(text) else None

    return FileEdit(path, add, remove)
