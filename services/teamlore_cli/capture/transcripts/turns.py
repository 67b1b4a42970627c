"""What reading a transcript gives: its turns, and counts of what was left out."""

from dataclasses import dataclass
from enum import StrEnum

from teamlore.common.facts import FileChanged
from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import Written


@dataclass(frozen=True)
class Turn:
    """A prompt, a reply, or one fact from a tool call."""

    session_id: str
    branch: str | None
    # The same on every reading, which is what makes a second upload harmless.
    id: str
    role: str
    content: str
    created_at: str | None
    metadata: JsonObject
    # Where the agent was working, if the transcript says.
    folder: str | None = None
    # The key of the repo that it belongs to. `Filing` sets it.
    repo: str = ""
    # For an edit: the hashes of the lines that it added, which have no salt yet.
    written: Written | None = None

    def changed_file(self) -> FileChanged | None:
        """Return the change of a file that this turn reports, if it reports one."""
        fact = self.metadata.get("fact", {})
        if fact.get("type") != "file":
            return None
        return FileChanged.model_validate(fact)


class Skip(StrEnum):
    """The kinds of thing that are left out. `ingest --json` reports its counts by these values."""

    DAMAGED_LINE = "damaged_lines"
    OVERSIZED_LINE = "oversized_lines"
    UNFINISHED_LINE = "unfinished_lines"
    UNKNOWN_RECORD = "unknown_records"
    IMAGE = "images"
    SUBAGENT_FILE = "subagent_files"
    SHORTENED_TEXT = "shortened_texts"
    PAUSED_TURN = "paused_turns"
    EXCLUDED_FACT = "excluded_facts"
