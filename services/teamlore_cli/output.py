"""What commands print. Stored text is never allowed to drive the terminal."""

import json
import re
import sys
from collections.abc import Sequence

from teamlore.common.text import printable


def say(text: str) -> None:
    print(printable(text))


def warn(text: str, label: str = "warning") -> None:
    print(f"{label}: {printable(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii="utf" not in sys.stdout.encoding.lower())
    # JSON leaves these control characters bare, and some terminals obey them.
    print(re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text))


def result(value: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
