"""Track the files that a conversation changed, so that a briefing can report later changes."""

import os
from pathlib import Path

from teamlore.common import cited_files
from teamlore.local import freshness

_MAX_FILES = 200


class ChangedFiles:
    """Maps each changed file to the git blob id that was last sent to the gateway.

    The id is None if none has been sent since the file changed.
    """

    def __init__(self, sent_blobs: dict[str, str | None]) -> None:
        # The most recently changed file is last.
        self._sent_blobs = dict(sent_blobs)

    def note_change(self, path: str) -> None:
        # Removing the path first moves it to the end.
        self._sent_blobs.pop(path, None)
        self._sent_blobs[path] = None

    def most_recent(self) -> dict[str, str | None]:
        entries = list(self._sent_blobs.items())
        return dict(entries[-_MAX_FILES:])

    def take_unsent_blobs(self, root: str, hook_time: float) -> dict[str, str]:
        """Return the blob ids that differ from those last sent, and count them as sent."""
        blobs = self._blobs_at(root, hook_time)
        unsent = {path: blob for path, blob in blobs.items() if blob != self._sent_blobs[path]}
        self._sent_blobs.update(unsent)
        return unsent

    def _blobs_at(self, root: str, hook_time: float) -> dict[str, str]:
        """Return each file's blob id as of the hook, or a placeholder if it is lost or deleted."""
        blobs = freshness.blob_ids(root, self.most_recent())
        for path in blobs:
            if _is_modified_after(Path(root, path), hook_time):
                # The file no longer holds what the agent left. Keep the id that was sent for the
                # agent's version. If none was sent, that version is lost.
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
