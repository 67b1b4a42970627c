"""Follow transcripts as they grow. It polls, which also works on network and container mounts."""

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from teamlore import RateLimited, Unavailable
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.capture.ingest.discovery import discover
from teamlore_cli.capture.ingest.ordering import for_upload
from teamlore_cli.capture.ingest.upload import TranscriptUploader
from teamlore_cli.capture.transcripts import last_change
from teamlore_cli.capture.transcripts.locations import size_of

_MIN_PAUSE_SECONDS = 1
# The pause grows with the time that a search takes, so a huge folder does not keep a core busy.
_PAUSE_PER_SECOND_SEARCHED = 10


class _FileVersion(NamedTuple):
    size: int
    changed_at: float


class Watcher:
    """Watches paths. Create it before the first upload, so that it sees changes made meanwhile."""

    def __init__(self, paths: Sequence[Path], about_to_be_read: Sequence[Path]) -> None:
        self._paths = paths
        self._uploaded_versions = _versions_of(about_to_be_read)
        self._has_warned_of_outage = False

    def follow(self, repo: str | None) -> None:
        """Upload new turns until interrupted, to `repo` or else to each transcript's own."""
        uploader = TranscriptUploader(repo)
        output.say("Watching for new turns. Ctrl-C stops.")
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                sys.stdout.flush()
                started = time.monotonic()
                versions = _versions_of(discover(self._paths).files)
                pause = (time.monotonic() - started) * _PAUSE_PER_SECOND_SEARCHED
                self._try_upload(uploader, versions)
                time.sleep(max(pause, _MIN_PAUSE_SECONDS))

    def _try_upload(self, uploader: TranscriptUploader, versions: dict[Path, _FileVersion]) -> None:
        try:
            self._upload_changed(uploader, versions)
        except (Unavailable, RateLimited) as error:
            if not self._has_warned_of_outage:
                output.warn(f"{error.message} Trying again until it answers.")
            self._has_warned_of_outage = True
        else:
            self._has_warned_of_outage = False

    def _upload_changed(
        self, uploader: TranscriptUploader, versions: dict[Path, _FileVersion]
    ) -> None:
        changed = [path for path in versions if versions[path] != self._uploaded_versions.get(path)]
        for path in for_upload(changed):
            report = uploader.upload(path, live=True)
            self._uploaded_versions[path] = versions[path]
            if report.error:
                output.warn(report.error, "error")
            elif report.added:
                output.say(f"{report.repo}: {counted(report.added, 'new turn')}")


def _versions_of(files: Sequence[Path]) -> dict[Path, _FileVersion]:
    """Return each file's size and modification time. Unreadable files are left out."""
    versions = {}
    for path in files:
        changed_at = last_change.changed_at(path)
        if changed_at is not None:
            versions[path] = _FileVersion(size_of(path), changed_at)
    return versions
