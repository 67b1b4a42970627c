"""What commands print. Stored text is never allowed to drive the terminal."""

import json
import sys

from teamlore.text import printable


def say(text: str) -> None:
    print(printable(text))


def warn(text: str, label: str = "warning") -> None:
    print(f"{label}: {printable(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=sys.stdout.isatty()))
