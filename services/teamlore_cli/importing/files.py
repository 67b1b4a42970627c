"""Read a source's files, which may be compressed, as blocks or as JSON Lines."""

import codecs
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common import limits
from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, open_lines
from teamlore_cli.importing.report import Report
from teamlore_cli.importing.upload import Record

# A file's format is told from this many lines, so that a damaged first one does not hide it.
_LINES_TO_RECOGNISE = 20


def read_blocks(file: Path) -> Iterator[bytes]:
    """Read a file, or standard input if its name is "-"."""
    source = Path("/dev/stdin") if str(file) == "-" else file
    try:
        with open_lines(source) as lines:
            yield from lines.blocks()
    except READ_ERRORS as error:
        raise unreadable(file, error) from None


def unreadable(file: Path, error: Exception) -> InvalidRequest:
    cause = str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    return InvalidRequest(f"Cannot read {file}: {cause}.")


def first_objects(first_block: bytes) -> list[JsonObject]:
    """List the JSON objects among a file's first lines."""
    lines = first_block.lstrip().split(b"\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE]
    objects = [_parse(line) for line in lines]
    return [fields for fields in objects if fields is not None]


def json_records(blocks: Iterable[bytes], report: Report, label: str = "line") -> Iterator[Record]:
    """Yield the object of each line, and report the lines that hold none."""
    for number, line in enumerate(_lines(blocks), start=1):
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            continue
        where = f"{label} {number}"
        fields = _parse(line)
        if fields is None:
            report.add_problem(where, "It is not a JSON object in UTF-8.")
        else:
            yield Record(where, fields)


def _parse(line: bytes) -> JsonObject | None:
    try:
        value = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for block in blocks:
        *finished, unfinished = (unfinished + block).split(b"\n")
        yield from finished
        if len(unfinished) > limits.EXPORT_LINE_BYTES:
            megabytes = limits.EXPORT_LINE_BYTES // (1024 * 1024)
            raise LimitExceeded(f"A line is over the limit of {megabytes} MB. The import stopped.")
    yield unfinished
