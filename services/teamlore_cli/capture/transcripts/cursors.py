"""How far each transcript has been uploaded. Losing a cursor costs only a second reading."""

import os
from pathlib import Path

from pydantic import Field, ValidationError

from teamlore.common.home import home_directory, read_json_object, write_private_json
from teamlore.common.shapes import Shape
from teamlore.common.text import storable
from teamlore.ids import canonical_json, digest
from teamlore_cli.capture.transcripts.transcript import READERS, Position


class Cursor(Shape):
    position: Position
    # Kept, so that a checkout which is later deleted or moved keeps its repo.
    repo: str
    # How many events the gateway held for each session afterwards.
    sessions: dict[str, int]
    # For hooks: the blob id that was last sent for each changed file, and the latest replies.
    blobs: dict[str, str | None] = Field(default_factory=dict)
    replies: list[str] = Field(default_factory=list)


class CursorFile:
    def __init__(self, transcript: Path, gateway: str | None, repo: str | None) -> None:
        identity = canonical_json([storable(os.path.realpath(transcript)), gateway, repo])
        self._path = home_directory() / "cursors" / f"{digest(storable(identity))[:32]}.json"

    def load(self) -> Cursor | None:
        try:
            cursor = Cursor.model_validate(read_json_object(self._path))
            state = cursor.position.state
            READERS[state["agent"]].state_type.model_validate(state)
        except (ValidationError, KeyError):
            return None
        return cursor

    def save(self, cursor: Cursor) -> None:
        write_private_json(self._path, cursor.as_json())
