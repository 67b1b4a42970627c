"""How far each transcript has been uploaded. Losing a cursor costs only a second reading."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError

from teamlore.common.home import home_directory, read_json_object, write_private_json
from teamlore.common.shapes import Shape
from teamlore.common.text import storable
from teamlore.ids import canonical_json, digest
from teamlore.local import checkout
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.state import Position

_FILE_NAME_CHARS = 32
# Stands in for the choice of repo, so that hooks and `ingest` have separate cursors.
_HOOKS = "(hooks)"
# Raise this when a reader is corrected. `ingest` then reads every transcript again from its start.
READING_VERSION = 4


class Cursor(Shape):
    """One transcript's progress. Later releases must read old cursors: give new fields defaults."""

    position: Position
    # Kept, so that a checkout which is later deleted or moved keeps its repo.
    repo: str
    # The folder that the conversation has moved to, if that lies in another repo.
    moved_to: str | None = None
    # Only `ingest` sets this, so it never resumes from a hook's cursor.
    reading_version: int = 1
    # False if the edits so far were read or stored by a release that kept no digests of lines.
    has_sent_lines: bool = False
    # How many events the gateway held for each session afterwards, in the repo that it is in now.
    sessions: dict[str, int]
    # For hooks: the blob id that was last sent for each changed file.
    blobs: dict[str, str | None] = Field(default_factory=dict)
    # For hooks: the ids that `early_turns.early_id` gives the latest replies.
    replies: list[str] = Field(default_factory=list)

    @property
    def current_repo(self) -> str:
        return checkout.repo_key(self.moved_to) if self.moved_to else self.repo


class CursorFile:
    """Holds the cursor of one transcript, for one gateway and one choice of repo."""

    def __init__(self, transcript: Path, gateway: str | None, repo: str | None) -> None:
        identity = canonical_json([storable(os.path.realpath(transcript)), gateway, repo])
        name = digest(storable(identity))[:_FILE_NAME_CHARS]
        self._path = home_directory() / "cursors" / f"{name}.json"

    @classmethod
    def of_hooks(cls, transcript: Path, spool: Spool) -> Self:
        return cls(transcript, gateway=spool.folder.name, repo=_HOOKS)

    def load(self) -> Cursor | None:
        """Return the cursor, or None if there is none that a reader can resume from."""
        try:
            cursor = Cursor.model_validate(read_json_object(self._path))
            reader = known_readers.reader_of_position(cursor.position)
            if reader is None:
                return None
            # Called only to raise if the saved state does not fit the reader.
            reader.state_type.model_validate(cursor.position.state)
        except ValidationError:
            return None
        return cursor

    def save(self, cursor: Cursor) -> None:
        write_private_json(self._path, cursor.as_json())
