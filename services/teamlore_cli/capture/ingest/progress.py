"""Show one progress bar for many transcripts, if standard error is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from teamlore_cli.capture.transcripts.locations import size_of

# Takes a file, and how many of its bytes are done. The files before it count as done.
ShowProgress = Callable[[Path, int], None]


@contextlib.contextmanager
def reading_progress(files: Sequence[Path]) -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield lambda _path, _bytes_done: None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    starts = list(accumulate(map(size_of, files), initial=0))
    positions = {path: position for position, path in enumerate(files)}
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading", total=starts[-1])

        def show(path: Path, bytes_done: int) -> None:
            position = positions[path]
            description = f"Reading {position + 1}/{len(files)}"
            progress.update(task, description=description, completed=starts[position] + bytes_done)

        yield show
