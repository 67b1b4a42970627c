"""Compare a checkout's instruction files with the stored ones, and say what to add."""

from collections.abc import Sequence

from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import INSTRUCTIONS_SESSION
from teamlore.ids import canonical_json, digest
from teamlore_cli.capture.ingest.git.instruction_files import Instructions
from teamlore_cli.capture.transcripts.turns import Turn


def new_versions(instructions: Instructions, stored: Sequence[JsonObject]) -> list[Turn]:
    """Make a turn for each file that is new, changed or gone. `stored` are the feed's events."""
    versions_by_path: dict[str, list[JsonObject]] = {}
    for event in stored:
        versions_by_path.setdefault(str(event["metadata"].get("path")), []).append(event)

    turns = []
    for path, text in instructions.texts.items():
        earlier_texts = [version["content"] for version in versions_by_path.get(path, [])]
        if earlier_texts and earlier_texts[-1] == text:
            continue
        # A file may go back to an earlier text, and that is a version of its own.
        identity = [path, text, earlier_texts.count(text)]
        turns.append(_turn(identity, text, {"path": path}))

    for path, versions in versions_by_path.items():
        exists = path in instructions.texts or path in instructions.unread
        if not exists and not versions[-1]["metadata"].get("removed"):
            metadata = {"path": path, "removed": True}
            turns.append(_turn(versions[-1]["id"], f"{path} was removed.", metadata))
    return turns


def _turn(identity: object, content: str, metadata: JsonObject) -> Turn:
    return Turn(
        session_id=INSTRUCTIONS_SESSION,
        branch=None,
        id=digest(canonical_json(identity)),
        role="assistant",
        content=content,
        created_at=None,
        metadata=metadata,
    )
