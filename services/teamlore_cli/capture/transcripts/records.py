"""Get JSON records out of a line, damaged or not, and values out of records of any shape."""

import json
import re
from typing import NamedTuple

from teamlore.common import limits
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.ids import digest

Record = JsonObject

# `strict=False` allows raw control characters inside strings.
_DECODER = json.JSONDecoder(strict=False)
# What may stand between records: white space, byte order marks and commas.
_GAP = re.compile(r"[\s\ufeff,]*")
_RECORD_START = re.compile(r'\{\s*"')
_MAX_SALVAGE_ATTEMPTS = 500
# What `surrogateescape` makes of a byte that is not UTF-8.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")

# Leaves 32 characters for what is added to an id, such as the `<agent>:` prefix.
_MAX_ID_CHARS = limits.IDENTIFIER_CHARS - 32
_TEXT_BLOCK_TYPES = ("text", "Text", "input_text", "output_text")
_IMAGE_BLOCK_TYPES = ("image", "input_image", "local_image", "document")


class DecodedLine(NamedTuple):
    records: list[Record]
    is_damaged: bool


def decode_line(data: bytes) -> DecodedLine:
    """Return every whole record on a line, even if there is damage before or after it."""
    line = _to_text(data)
    records: list[Record] = []
    failed_attempts = 0
    position = _after_gap(line, 0)

    while position < len(line) and failed_attempts < _MAX_SALVAGE_ATTEMPTS:
        record, end = _object_at(line, position)
        # After damage, an object may be only a nested part of the broken record.
        if record is not None and (failed_attempts == 0 or _looks_like_a_record(record)):
            records.append(record)
            position = _after_gap(line, end)
        else:
            # A writer that died mid-record leaves the next record on the same line.
            failed_attempts += 1
            next_start = _RECORD_START.search(line, position + 1)
            position = next_start.start() if next_start else len(line)

    return DecodedLine(records, is_damaged=failed_attempts > 0)


def as_object(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Record]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_id(value: object) -> str:
    """Return an id in a form that the gateway accepts, or "" if the value is not a string."""
    text = storable(as_text(value)).strip()
    if len(text) > _MAX_ID_CHARS:
        return digest(text)
    return text


def as_branch(value: object) -> str | None:
    """Return a branch's name. `HEAD` means that no branch was checked out."""
    if value == "HEAD":
        return None
    return as_id(value) or None


def parse_embedded_json(value: object) -> object:
    """Parse the value if it is a string of JSON. Return any other value unchanged."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def text_blocks(content: object) -> list[str]:
    """Return the texts of a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [
        as_text(block.get("text"))
        for block in as_objects(content)
        if block.get("type") in _TEXT_BLOCK_TYPES
    ]


def count_images(content: object) -> int:
    images = [block for block in as_objects(content) if block.get("type") in _IMAGE_BLOCK_TYPES]
    return len(images)


def _object_at(line: str, position: int) -> tuple[Record | None, int]:
    """Return the JSON object that starts at the position, if one does, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(line, position)
    except (ValueError, RecursionError):
        return None, position
    if not isinstance(value, dict):
        return None, position
    return value, end


def _looks_like_a_record(value: JsonObject) -> bool:
    return "type" in value and "timestamp" in value


def _after_gap(line: str, position: int) -> int:
    gap = _GAP.match(line, position)
    return gap.end() if gap else position


def _to_text(data: bytes) -> str:
    # A crash can leave a run of NUL bytes.
    data = data.replace(b"\x00", b"")
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Bytes that are not UTF-8 are most often an editor's Windows-1252.
        return _ESCAPED_BYTE.sub(_as_windows_1252, data.decode(errors="surrogateescape"))


def _as_windows_1252(escaped_byte: re.Match[str]) -> str:
    return escaped_byte[0].encode(errors="surrogateescape").decode("cp1252", "replace")
