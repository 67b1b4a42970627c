"""The names for lessons that the client and the server share."""

from collections.abc import Mapping
from enum import StrEnum


class LessonKind(StrEnum):
    """A lesson is stored with its kind as its category."""

    CONVENTION = "convention"
    WORKFLOW = "workflow"
    PITFALL = "pitfall"
    DECISION = "decision"
    # An approach that was turned down.
    REJECTED = "rejected"


class Moment(StrEnum):
    """When teamlore speaks without being asked."""

    START = "start"
    TASK = "task"
    FAILURE = "failure"
    EDIT = "edit"


# The feeds that `ingest --git` fills: a repo's commit messages, and its instruction files.
COMMITS_SESSION = "git:commits"
INSTRUCTIONS_SESSION = "git:instructions"

# The lines around the block that `lessons --write` keeps in an instruction file.
BLOCK_START = "<!-- teamlore:lessons:start -->"
BLOCK_END = "<!-- teamlore:lessons:end -->"


def is_commit(metadata: Mapping[str, object] | None) -> bool:
    """Tell from a turn's metadata whether it is a commit that `ingest --git` read."""
    if metadata is None:
        return False
    return bool(metadata.get("commitMessage")) and "commit" in metadata


def instruction_file_of(role: str, metadata: Mapping[str, object]) -> str | None:
    """Return the path of the instruction file that `ingest --git` read as this turn, if it did."""
    if role == "assistant" and "path" in metadata:
        return str(metadata["path"])
    return None
