"""What teamlore has to know about a coding agent.

Hooks load every description, so an agent's module imports its readers and its set-up edits only
inside the functions that return them. These are named tuples since `dataclasses` is slow to import.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from teamlore.common import agent_names
from teamlore.common.json_types import JsonObject

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit


class HookEvent(StrEnum):
    """The moments at which teamlore acts. Notes in the spool store these values."""

    SESSION_START = "SessionStart"
    PROMPT = "UserPromptSubmit"
    REPLY = "Stop"
    BEFORE_COMPACTION = "PreCompact"
    SESSION_END = "SessionEnd"


class HookInput(NamedTuple):
    """What an agent tells a hook. Any part may be missing."""

    # The agent's own name for the event. It counts only if the command line names none.
    event_name: str | None = None
    folder: str | None = None
    session_id: str | None = None
    transcript_path: str | None = None
    prompt: str | None = None
    last_reply: str | None = None


class Hooks(NamedTuple):
    """How an agent calls `teamlore hook`, and how it is answered."""

    # By the agent's own name for each event.
    events: Mapping[str, HookEvent]
    read_input: Callable[[JsonObject], HookInput]
    # Takes the agent's name for the event and the text for its model. Returns the JSON to print.
    write_reply: Callable[[str, str], JsonObject]
    # Its hook commands carry no `--agent`. Only one agent can say so.
    is_default: bool = False
    # Tells its input from the default agent's, in case it runs that agent's hook commands.
    recognises_input: Callable[[JsonObject], bool] | None = None


class Transcripts(NamedTuple):
    """Where an agent keeps its conversations, and what reads them."""

    # Inside the agent's home.
    folders: Sequence[str]
    # At most one `LineReader` and one `WholeFileReader`.
    readers: Callable[[], Sequence[type["Reader"]]]
    # The names of folders that lie among the transcripts and hold no conversations.
    subagent_folders: Sequence[str] = ()


class AgentSpec(NamedTuple):
    """The whole description of one agent."""

    # As in `AGENT_NAMES`, and the name of its module.
    id: str
    # Its command on the PATH.
    program: str
    # Its home, from the user's home folder.
    home_folder: str
    # The folder of its configuration, from a repo's root.
    repo_folder: str
    # What `setup` changes in a repo. No edit may hold an address or a token.
    edits: Callable[[], Sequence["FileEdit"]]
    # What `setup` tells the person afterwards.
    advice: str
    # The environment variable that moves its home.
    home_variable: str | None = None
    hooks: Hooks | None = None
    transcripts: Transcripts | None = None

    @property
    def title(self) -> str:
        titles = {name.id: name.title for name in agent_names.AGENT_NAMES}
        return titles[self.id]

    @property
    def option(self) -> str:
        """Its name after `--agent`."""
        return self.id.replace("_", "-")

    @property
    def home(self) -> Path:
        if self.home_variable and os.environ.get(self.home_variable):
            return Path(os.environ[self.home_variable])
        return Path.home() / self.home_folder

    def transcript_folders(self) -> list[Path]:
        """List those of its transcript folders that exist on this machine."""
        if self.transcripts is None:
            return []
        folders = [self.home / name for name in self.transcripts.folders]
        return [folder for folder in folders if folder.is_dir()]
