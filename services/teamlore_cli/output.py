"""Print the output of commands. Control characters in stored text never reach the terminal."""

import json
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from teamlore import TeamloreError
from teamlore.common.text import printable

# `json.dumps` does not escape DEL and the C1 control characters, and some terminals act on them.
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f]")
# Between the columns of a table.
GAP = "  "


def say(text: str) -> None:
    """Print a text on standard output."""
    print(printable(text))


def warn(text: str, label: str = "warning") -> None:
    """Print a labelled text on standard error."""
    print(f"{label}: {printable(text)}", file=sys.stderr)


def fail(error: TeamloreError) -> NoReturn:
    """Print the error on one line, and exit with status 1."""
    warn(f"{error.message} [{error.code}]", label="error")
    sys.exit(1)


def print_json(value: object) -> None:
    is_unicode = "utf" in sys.stdout.encoding.lower()
    text = json.dumps(value, indent=2, ensure_ascii=not is_unicode)
    print(_UNESCAPED_CONTROLS.sub(_json_escape, text))


def result(value: object, text: str, as_json: bool) -> None:
    """Print a command's result: the value as JSON if that was asked for, and else the text."""
    if as_json:
        print_json(value)
    else:
        say(text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    all_rows = [header, *rows]
    widths = column_widths(all_rows)
    for row in all_rows:
        cells = [
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        say(GAP.join(cells).rstrip())


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(_width, column)) for column in zip(*rows, strict=True)]


def _width(text: str) -> int:
    """Count a text's columns in a terminal, where a Chinese character takes two."""
    # Imported here, since the MCP relay loads this module and must start quickly.
    from rich.cells import cell_len

    return cell_len(text)


def _json_escape(control: re.Match[str]) -> str:
    return f"\\u{ord(control[0]):04x}"
