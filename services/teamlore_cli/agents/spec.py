"""What teamlore has to know about a coding agent.

Hooks load every description, so an agent's module imports its readers and its set-up edits only
inside the functions that return them. These are named tuples since `dataclasses` is slow to import.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from teamlore.common import agent_names
from teamlore.common.json_types import JsonObject

if TYPE_CHECKING:
    from pathlib import Path

    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit


class HookEvent(StrEnum):
    """The moments at which teamlore acts. Notes in the spool store these values."""

    # Gives the agent its briefing.
    SESSION_START = "SessionStart"
    # Gives the agent the memories that are relevant to the prompt.
    PROMPT = "UserPromptSubmit"
    # After a command or an edit: gives the agent a known failure's fix, or a file's lessons.
    TOOL = "PostToolUse"
    # Uploads the new turns.
    REPLY = "Stop"
    # These two upload the new turns, and have the session distilled.
    BEFORE_COMPACTION = "PreCompact"
    SESSION_END = "SessionEnd"


class HookInput(NamedTuple):
    """What an agent tells a hook. Any part may be missing."""

    # The agent's own name for the event. It is used only if the command line names none.
    event_name: str | None = None
    # The agent's working directory. The default is the hook's own.
    folder: str | None = None
    # The same id that the agent's reader puts in `state.session_id`.
    session_id: str | None = None
    transcript_path: str | None = None
    prompt: str | None = None
    last_reply: str | None = None
    # Why a conversation starts: "startup", "resume", "fork", "clear" or "compact".
    source: str | None = None


class Hooks(NamedTuple):
    """How an agent calls `teamlore hook`, and how it is answered.

    The agent runs `teamlore hook EVENT --agent NAME`, and writes one JSON object to its stdin. The
    hook always exits 0 within about a second. At `SESSION_START`, `PROMPT` and `TOOL` it may print
    one JSON object, with text for the agent's model, or what `add_notice` makes of that.
    """

    # The file that registers the hooks, relative to a repo's root. The repo counts as set up for
    # the agent while this file holds a `teamlore hook` command.
    file: str
    # Maps the agent's own event names to teamlore's. Any subset of `HookEvent` will do.
    events: Mapping[str, HookEvent]
    # Takes the JSON object from stdin. `hook_protocol.text_field` helps to read its fields.
    # Returns None for a call that is to be ignored, such as a subagent's.
    read_input: Callable[[JsonObject], HookInput | None]
    # Takes the agent's name for the event and the text for its model. Returns the JSON to print.
    write_reply: Callable[[str, str], JsonObject]
    # For each of its `TOOL` events, the pattern of the tools that it is to fire for.
    # `capture/tool_calls.py` reads the input of these events.
    matchers: Mapping[str, str] = {}
    # Takes a reply and a line for the person. Returns the JSON objects to print, so that the agent
    # shows that line. Without it, the person is not told of capture.
    add_notice: Callable[[JsonObject, str], list[JsonObject]] | None = None
    # True for the one agent whose hook commands have no `--agent` option.
    is_default: bool = False
    # Says whether a hook's input is from this agent. Used when the command has no `--agent`.
    recognises_input: Callable[[JsonObject], bool] | None = None


class Transcripts(NamedTuple):
    """Where an agent keeps its conversations, and what reads them."""

    # Relative to the agent's home folder. One may be a file, such as a database.
    folders: Sequence[str]
    # At most one `LineReader` and one `WholeFileReader`.
    readers: Callable[[], Sequence[type["Reader"]]]
    # The names of subfolders that `ingest` skips, because they hold no conversations.
    subagent_folders: Sequence[str] = ()


class AgentSpec(NamedTuple):
    """The whole description of one agent."""

    # As in `AGENT_NAMES`, and the name of its module.
    id: str
    # Its command on the PATH.
    program: str
    # Its own folder, relative to the user's home, such as `.codex`.
    home_folder: str
    # The folder of its configuration, relative to a repo's root.
    repo_folder: str
    # What `setup` changes in a repo. No edit may hold an address or a token.
    edits: Callable[[], Sequence["FileEdit"]]
    # What `setup` tells the person afterwards.
    advice: str
    # The environment variable that overrides `home_folder`.
    home_variable: str | None = None
    # The agent's own folder inside the one that `home_variable` names, if they are not the same.
    home_subfolder: str = ""
    hooks: Hooks | None = None
    transcripts: Transcripts | None = None
    # Takes the root of a repo that is set up. If the agent's own settings keep it from running the
    # hooks there, returns a sentence that tells the person what to do. `doctor` shows it.
    find_obstacle: Callable[["Path"], str | None] | None = None

    @property
    def title(self) -> str:
        titles = {name.id: name.title for name in agent_names.AGENT_NAMES}
        return titles[self.id]

    @property
    def option(self) -> str:
        """The value of `--agent` that selects this agent."""
        return self.id.replace("_", "-")

    @property
    def is_captured(self) -> bool:
        """Whether hooks capture its conversations."""
        return self.hooks is not None and bool(self.hooks.events)

    @property
    def home(self) -> "Path":
        # Imported here because it is too slow for a hook.
        from pathlib import Path

        if self.home_variable and os.environ.get(self.home_variable):
            return Path(os.environ[self.home_variable], self.home_subfolder)
        return Path.home() / self.home_folder

    def transcript_folders(self) -> list["Path"]:
        """List the agent's transcript folders that exist on this machine."""
        if self.transcripts is None:
            return []
        folders = [self.home / name for name in self.transcripts.folders]
        return [folder for folder in folders if folder.exists()]
