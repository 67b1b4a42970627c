"""Fit stored text to the terminal: its width, characters that take two columns, and a pager."""

import os
import shutil
import sys
from collections.abc import Sequence

import typer

from teamlore.common.text import printable

# Longer lines of prose are hard to read.
_MAX_PROSE_COLUMNS = 100
_MIN_COLUMNS = 20
_DEFAULT_SIZE = (120, 24)


def columns() -> int:
    return max(shutil.get_terminal_size(_DEFAULT_SIZE).columns, _MIN_COLUMNS)


def wrap(text: str, indent: str = "") -> list[str]:
    """Break a text into indented lines. Code between fences keeps its lines, to be copied."""
    # Imported here, since rich would slow the start of every other command.
    from rich.console import Console
    from rich.text import Text

    console = Console()
    width = min(columns(), _MAX_PROSE_COLUMNS) - len(indent)
    lines = []
    is_in_code = False
    for line in printable(text).expandtabs(4).splitlines():
        if line.lstrip().startswith("```"):
            is_in_code = not is_in_code
        content = line.lstrip(" ")
        margin = line.removesuffix(content)[: width // 2]
        if is_in_code or not content:
            lines.append(line)
        else:
            parts = Text(content).wrap(console, width - len(margin))
            lines += [margin + part.plain for part in parts]
    return [(indent + line).rstrip() for line in lines]


def cut(line: str, width: int) -> str:
    """Shorten a line to this many columns."""
    from rich.text import Text

    text = Text(line)
    text.truncate(width, overflow="ellipsis")
    return text.plain


def page(lines: Sequence[str]) -> None:
    """Print lines that are printable but for their styles. Use a pager if they fill the screen."""
    text = "\n".join(lines)
    if sys.stdout.isatty() and len(lines) >= shutil.get_terminal_size().lines:
        import pydoc

        # With -R, `less` shows the styles and not their codes.
        os.environ["LESS"] = f"{os.environ.get('LESS', '')} -R"
        pydoc.pager(f"{text}\n")
    else:
        typer.echo(text)
