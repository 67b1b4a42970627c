"""Track the files that a conversation changed, so that a briefing can tell of later changes."""

import os
from pathlib import Path

from teamlore.common import cited_files
from teamlore.local import freshness

_FILES_KEPT = 200


class ChangedFiles:
    """The git blob id last sent for each changed file, or None if none was since its change."""

    def __init__(self, sent_blobs: dict[str, str | None]) -> None:
        # The most recently changed file is last.
        self._sent_blobs = dict(sent_blobs)

    def note_change(self, path: str) -> None:
        self._sent_blobs.pop(path, None)
        self._sent_blobs[path] = None

    def most_recent(self) -> dict[str, str | None]:
        entries = list(self._sent_blobs.items())
        return dict(entries[-_FILES_KEPT:])

    def take_unsent_blobs(self, root: str, hook_time: float) -> dict[str, str]:
        """Return the blob ids that differ from those last sent, and count them as sent."""
        blobs = self._blobs_at(root, hook_time)
        unsent = {path: blob for path, blob in blobs.items() if blob != self._sent_blobs[path]}
        self._sent_blobs.update(unsent)
        return unsent

    def _blobs_at(self, root: str, hook_time: float) -> dict[str, str]:
        blobs = freshness.blob_ids(root, self.most_recent())
        for path in blobs:
            if _is_modified_after(Path(root, path), hook_time):
                # What is there now is not what the agent left.
                blobs[path] = self._sent_blobs[path] or cited_files.OVERWRITTEN

        # An agent may delete and rename through the shell, which leaves no fact about the file.
        for path in self._sent_blobs:
            is_in_repo = not path.startswith(("/", "~"))
            if is_in_repo and not os.path.lexists(Path(root, path)):
                blobs[path] = cited_files.DELETED
        return blobs


def _is_modified_after(file: Path, moment: float) -> bool:
    try:
        return file.stat().st_mtime > moment
    except OSError:
        return False
