"""Keep lessons in a marked block of a Markdown file, and leave every other byte alone."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from markdown_it import MarkdownIt

from teamlore.common.lessons import BLOCK_END, BLOCK_START
from teamlore.common.sections import BOM, LINE_END
from teamlore.common.text import one_line
from teamlore.errors import InvalidRequest

_HEADING = "## Team lessons"
_NOTICE = "`teamlore lessons --write` replaces this block, so edit around it and not in it."
_MARKER_NAME = "teamlore:lessons"
_PARSER = MarkdownIt("commonmark").disable("inline")
_MAX_FILE_BYTES = 1_000_000


class _Unusable(Exception):
    """The file must be left as it is, for the reason given."""


def write(path: Path, lessons: Sequence[str]) -> bool:
    """Put these lessons in the file's block. Return whether the file changed."""
    # A symbolic link stays, and its target is written.
    target = Path(os.path.realpath(path))
    try:
        old = _read(target)
        new = _with_block(old, lessons)
        if new != old:
            _replace(target, new)
    except _Unusable as reason:
        raise InvalidRequest(f"{path} was left as it is: {reason}.") from None
    except OSError as error:
        raise InvalidRequest(f"{path} was left as it is: {error.strerror}.") from None
    return new != old


def _read(path: Path) -> bytes:
    if not os.path.lexists(path):
        return b""
    if not path.is_file():
        raise _Unusable("it is not a regular file")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise _Unusable(f"it has more than {_MAX_FILE_BYTES:,} bytes")
    return path.read_bytes()


def _replace(path: Path, content: bytes) -> None:
    """Write a draft and rename it, so that a full disk cannot cut the file short."""
    if path.exists() and not os.access(path, os.W_OK):
        raise _Unusable("it is read-only")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".teamlore-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _with_block(content: bytes, lessons: Sequence[str]) -> bytes:
    if b"\0" in content:
        raise _Unusable("it is UTF-16, or not text. Save it as UTF-8")
    # Bytes that are not UTF-8 come back unchanged.
    text = content.decode("utf-8", "surrogateescape")
    line_end = LINE_END.search(text)
    newline = line_end[0] if line_end else "\n"
    body = newline.join(["", _HEADING, "", _NOTICE, "", *map(_as_item, lessons), "", ""])

    span = _find_body(text)
    if span is None:
        if not lessons:
            return content
        text = _with_empty_block(text, newline)
        span = _find_body(text)
    if span is None:
        raise _Unusable("it ends inside a code fence. Close the fence")
    before = text[: span.start]
    after = text[span.stop :]
    if not body.isascii() and not _is_utf8(before + after):
        raise _Unusable("it is not UTF-8, and a lesson is not plain ASCII. Save it as UTF-8")
    return (before + body + after).encode("utf-8", "surrogateescape")


def _is_utf8(text: str) -> bool:
    return not any("\udc80" <= character <= "\udcff" for character in text)


def _as_item(lesson: str) -> str:
    # On one line, and with no comment in it, a lesson can neither close the block nor hide text.
    line = one_line(lesson, len(lesson))
    return "- " + line.replace("<!--", "&lt;!--")


def _with_empty_block(text: str, newline: str) -> str:
    if text.removeprefix(BOM):
        if not text.endswith(("\n", "\r")):
            text += newline
        text += newline
    return f"{text}{BLOCK_START}{newline}{BLOCK_END}{newline}"


def _find_body(text: str) -> slice | None:
    """Find what lies between the markers' lines. A marker in a code block is only an example."""
    start = len(BOM) if text.startswith(BOM) else 0
    line_starts = [start, *(line_end.end() for line_end in LINE_END.finditer(text))]
    lines = LINE_END.split(text[start:])
    in_code = _lines_of_code(text[start:])
    # By the number of the line, from 0.
    markers = {
        number: line.strip()
        for number, line in enumerate(lines)
        if number not in in_code and line.lstrip().startswith("<!") and _MARKER_NAME in line
    }
    if not markers:
        return None
    if list(markers.values()) != [BLOCK_START, BLOCK_END]:
        numbers = ", ".join(str(number + 1) for number in markers)
        raise _Unusable(
            f"its markers are damaged or doubled (line {numbers}). "
            f"It needs one line {BLOCK_START} and then one line {BLOCK_END}, or neither"
        )
    first, last = markers
    return slice(line_starts[first + 1], line_starts[last])


def _lines_of_code(text: str) -> set[int]:
    numbers: set[int] = set()
    for token in _PARSER.parse(text):
        if token.type in ("fence", "code_block") and token.map:
            numbers.update(range(*token.map))
    return numbers
