"""Cut an export into lines as it streams by. The command and the gateway both run this."""

import codecs
import io
from collections.abc import Iterable, Iterator

from teamlore.common import limits
from teamlore.errors import InvalidRequest, LimitExceeded

HEADER_KEY = "teamloreExport"
_MAX_HEADER_BYTES = 64 * 1024
# Blank lines are skipped, but a small compressed file can hold billions.
_MAX_BLANK_LINES_IN_A_ROW = 1_000


def checked_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines, and stop reading as soon as they cannot be those of an export."""
    has_header = False
    blank_count = 0
    line = bytearray()
    number = 1
    for piece in _pieces(blocks):
        line += piece
        if not has_header and len(line) > _MAX_HEADER_BYTES:
            raise not_an_export()
        if len(line) > limits.EXPORT_LINE_BYTES:
            raise _too_long(number)
        if piece and not piece.endswith(b"\n"):
            continue

        if _is_blank(line):
            blank_count += 1
        elif has_header or HEADER_KEY.encode() in line:
            has_header = True
            blank_count = 0
        else:
            raise not_an_export()
        if blank_count > _MAX_BLANK_LINES_IN_A_ROW:
            raise damaged_export(f"It has over {_MAX_BLANK_LINES_IN_A_ROW:,} blank lines in a row")
        if line:
            yield bytes(line)
        line.clear()
        number += 1
    if not has_header:
        raise not_an_export()


def not_an_export() -> InvalidRequest:
    return InvalidRequest("This is not a teamlore export.", code="invalid_export")


def damaged_export(why: str) -> InvalidRequest:
    return InvalidRequest(
        f"The export is damaged. {why}. Nothing was imported.", code="invalid_export"
    )


def _pieces(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the blocks after each newline. A last, empty piece ends a line that has none."""
    for block in blocks:
        yield from io.BytesIO(block)
    yield b""


def _is_blank(line: bytearray) -> bool:
    return not line.removeprefix(codecs.BOM_UTF8).strip()


def _too_long(number: int) -> LimitExceeded:
    megabytes = limits.EXPORT_LINE_BYTES // (1024 * 1024)
    return LimitExceeded(
        f"Line {number:,} of the export is over the limit of {megabytes} MB. Nothing was imported."
    )
