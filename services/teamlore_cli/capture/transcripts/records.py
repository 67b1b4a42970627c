"""Get JSON records out of a line, damaged or not, and values out of records of any shape."""

import json
import re
from typing import Any, NamedTuple

Record = dict[str, Any]

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s\ufeff,]*")
_RECORD_START = re.compile(r'\{\s*"')
_MOST_SALVAGE_ATTEMPTS = 500


class Decoded(NamedTuple):
    records: list[Record]
    damaged: bool


def decode(data: bytes) -> Decoded:
    # A crash can leave a run of NUL bytes.
    data = data.replace(b"\x00", b"")
    try:
        line = data.decode()
    except UnicodeDecodeError:
        line = _decode_leniently(data)
    records: list[Record] = []
    position = _after_gap(line, 0)
    damaged, attempts = False, 0
    while position < len(line) and attempts < _MOST_SALVAGE_ATTEMPTS:
        try:
            value, end = _DECODER.raw_decode(line, position)
        except (ValueError, RecursionError):
            value, end = None, position + 1
        # After damage, an object may be a piece of the broken record and no record itself.
        if isinstance(value, dict) and (not damaged or {"type", "timestamp"} <= value.keys()):
            records.append(value)
            position = _after_gap(line, end)
        else:
            # A writer that died mid-record leaves the next record on the same line.
            damaged, attempts = True, attempts + 1
            start = _RECORD_START.search(line, position + 1)
            position = start.start() if start else len(line)
    return Decoded(records, damaged)


def as_object(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def parsed(value: object) -> Any:
    """The value, or what it holds if it is JSON inside a string."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def text_blocks(content: object) -> list[str]:
    """The texts of a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [
        as_text(block.get("text"))
        for block in as_objects(content)
        if block.get("type") in ("text", "Text", "input_text", "output_text")
    ]


def count_images(content: object) -> int:
    kinds = ("image", "input_image", "local_image", "document")
    return sum(block.get("type") in kinds for block in as_objects(content))


def _after_gap(line: str, position: int) -> int:
    gap = _GAP.match(line, position)
    return gap.end() if gap else position


def _decode_leniently(data: bytes) -> str:
    """Bytes that are not UTF-8 are most often an editor's Windows-1252."""
    escaped = data.decode(errors="surrogateescape")
    return re.sub(
        "[\udc80-\udcff]",
        lambda byte: bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", "replace"),
        escaped,
    )
