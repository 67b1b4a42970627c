"""Name whose words a turn holds, which is not always the person who uploaded it."""

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import instruction_file_of, is_commit


def speaker_of(role: str, author: str, metadata: JsonObject | None) -> str:
    """Return a name such as "ana", "ana's agent" or "AGENTS.md"."""
    metadata = metadata or {}
    if is_commit(metadata):
        return str(metadata.get("author") or author)
    if path := instruction_file_of(role, metadata):
        return path
    if facts.is_persons_turn(role, metadata):
        return str(metadata.get("speaker") or author)
    return f"{author}'s agent"
