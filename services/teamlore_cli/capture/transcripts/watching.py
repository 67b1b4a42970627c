"""Follow transcripts as they grow. It polls, which also works on network and container mounts."""

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from teamlore import RateLimited, Unavailable
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.capture.transcripts.discovery import discover
from teamlore_cli.capture.transcripts.survey import parents_first
from teamlore_cli.capture.transcripts.upload import Uploader

_PAUSE_SECONDS = 1
# The pause grows with the time that a look takes, so a huge folder does not keep a core busy.
_PAUSE_PER_SECOND_LOOKED = 10


class Watcher:
    def __init__(self, paths: Sequence[Path], about_to_be_read: Sequence[Path]) -> None:
        self._paths = paths
        self._read = {path: _stamp(path) for path in about_to_be_read}

    def follow(self, uploader: Uploader) -> None:
        output.say("Watching for new turns. Ctrl-C stops.")
        is_away = False
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                sys.stdout.flush()
                started = time.monotonic()
                stamps = {path: _stamp(path) for path in discover(self._paths).files}
                pause = (time.monotonic() - started) * _PAUSE_PER_SECOND_LOOKED
                try:
                    self._upload(uploader, stamps)
                    is_away = False
                except (Unavailable, RateLimited) as error:
                    if not is_away:
                        output.warn(f"{error.message} Trying again until it answers.")
                    is_away = True
                time.sleep(max(pause, _PAUSE_SECONDS))

    def _upload(self, uploader: Uploader, stamps: dict[Path, tuple[int, int] | None]) -> None:
        grown = [path for path, stamp in stamps.items() if stamp and stamp != self._read.get(path)]
        for path in parents_first(grown):
            report = uploader.upload(path, live=True)
            self._read[path] = stamps[path]
            if report.error:
                output.warn(report.error, "error")
            elif report.added:
                output.say(f"{report.repo}: {counted(report.added, 'new turn')}")


def _stamp(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
