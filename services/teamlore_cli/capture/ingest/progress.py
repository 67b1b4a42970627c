"""Read many transcripts with one progress bar, which is shown only in a terminal."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from teamlore_cli.capture.ingest.reports import FileReport
from teamlore_cli.capture.transcripts.locations import size_of

# Takes a file, and a callback to call with the number of its bytes read so far.
ReadFile = Callable[[Path, Callable[[int], None]], FileReport]


def read_with_progress(files: Sequence[Path], read_file: ReadFile) -> list[FileReport]:
    sizes = {path: size_of(path) for path in files}
    progress = Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    reports = []
    with progress:
        task = progress.add_task("Reading", total=sum(sizes.values()))
        bytes_of_earlier_files = 0

        def show_progress(bytes_of_file: int) -> None:
            progress.update(task, completed=bytes_of_earlier_files + bytes_of_file)

        for number, path in enumerate(files, start=1):
            progress.update(task, description=f"Reading {number}/{len(files)}")
            show_progress(0)
            reports.append(read_file(path, show_progress))
            bytes_of_earlier_files += sizes[path]
    return reports
