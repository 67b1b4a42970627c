"""Turn the path and the lines that `blame` is given into digests. The code stays here."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from teamlore.common import line_digests
from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import MAX_LINES, LineRange, Span
from teamlore.common.text import counted
from teamlore.errors import InvalidRequest, LimitExceeded, NotFound
from teamlore.local import checkout

_MAX_MEGABYTES = 4
# The lines around the wanted ones also show where the file was before it moved.
_LINES_AROUND = 150
# Examples: "app.py:12", "app.py:12-20", "app.py:12:5" from a compiler, "app.py#L12-L20" from a link
_WITH_LINES = re.compile(r"(?P<path>.+?)(?::|#(?=L))(?P<lines>L?-?\d[-–,L\d ]*)(?::\d+)?:?")


class BlamedFile(NamedTuple):
    location: Path
    # The checkout around it, or else the folder that the call was made in.
    root: Path
    lines: str | None

    @property
    def path(self) -> str:
        return self.location.relative_to(self.root).as_posix()

    def read(self) -> str:
        try:
            if self.location.stat().st_size > _MAX_MEGABYTES * 1024 * 1024:
                raise LimitExceeded(f"{self.path} is over blame's limit of {_MAX_MEGABYTES} MB.")
            text = self.location.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise InvalidRequest(f"{self.path} cannot be read: {error.strerror}.") from None
        if "\0" in text:
            raise InvalidRequest(f"{self.path} holds NUL bytes: it is binary, or in UTF-16.")
        return text


def locate(path: str, lines: str | None, folder: str) -> BlamedFile:
    """Find a file from a folder, or else from the root of its checkout. It may be deleted."""
    if "\0" in path or not path.strip():
        raise InvalidRequest("Name a file, as in src/app.py or src/app.py:12-20.")
    root_here = checkout.top_level(folder) or os.path.realpath(folder)
    location = _existing(path, folder, root_here)
    if location is None and lines is None and (suffixed := _WITH_LINES.fullmatch(path)):
        path = suffixed["path"]
        lines = suffixed["lines"]
        location = _existing(path, folder, root_here)
    if location is None:
        location = Path(os.path.realpath(Path(folder, path)))
    if os.path.isdir(location):  # noqa: PTH112
        raise InvalidRequest(f"{path} is a folder. Name one file.")

    root = Path(checkout.top_level(str(location.parent)) or root_here)
    if not location.is_relative_to(root):
        raise InvalidRequest(f"{path} is not in a git checkout.")
    return BlamedFile(location, root, lines)


def exists(file: BlamedFile) -> bool:
    # `Path.is_file` raises for a name that is too long.
    return os.path.isfile(file.location)  # noqa: PTH113


def spans_of(file: BlamedFile, salts: Sequence[str]) -> list[JsonObject]:
    """Make the digests of the wanted lines, and of those around them."""
    wanted = LineRange.parse(file.lines)
    if not exists(file):
        if file.lines:
            raise no_such_file(file)
        return []
    text = file.read()
    _check_range(file, wanted, line_count=len(line_digests.split_lines(text.removesuffix("\n"))))
    if not salts:
        return []

    lines = line_digests.lines_in(text)
    copies = Counter(line.text for line in lines)
    nearby = [
        line
        for line in lines
        if wanted.first - _LINES_AROUND <= line.first <= wanted.last + _LINES_AROUND
    ][:MAX_LINES]
    statements = list(line_digests.statements_in(nearby))
    copies.update(statement.text for statement in statements)
    return [
        Span(
            first=code.first,
            last=code.last,
            digests=[line_digests.salted([code.hash], salt)[0] for salt in salts],
            size=code.size,
            copies=copies[code.text],
        ).as_json()
        for code in nearby + statements
    ]


def no_such_file(file: BlamedFile) -> NotFound:
    return NotFound(f"There is no file {file.path} in {file.root}.", code="file_not_found")


def _existing(path: str, *folders: str) -> Path | None:
    for spelling in (path, path.replace("\\", "/")):
        for folder in folders:
            location = Path(folder, os.path.expanduser(spelling))  # noqa: PTH111
            if os.path.exists(location):  # noqa: PTH110
                return Path(os.path.realpath(location))
    return None


def _check_range(file: BlamedFile, wanted: LineRange, line_count: int) -> None:
    if wanted.first > line_count:
        raise InvalidRequest(f"{file.path} has only {counted(line_count, 'line')}.")
    most = MAX_LINES - 2 * _LINES_AROUND
    if min(wanted.last, line_count) - wanted.first >= most:
        raise LimitExceeded(f"blame takes at most {most:,} lines at once. Name a shorter range.")
