"""The state that is needed to resume reading in the middle of a transcript.

It is saved in cursor files, which later releases must be able to read: give new fields defaults.
"""

from typing import TypeVar

from pydantic import Field

from teamlore.common.facts import Fact
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.ids import digest

_Value = TypeVar("_Value")

# State must not grow with the file.
_MAX_REMEMBERED = 256
_TEXT_KEY_CHARS = 24


class ReaderState(Shape):
    """What a reader has learned so far. It is saved to disk, so any text in it must be redacted.

    A reader sets the fields that its transcript gives, before it yields the turns they apply to.
    The two that matter most are `session_id`, without which a hook's turns and the transcript's
    may land in different sessions, and `cwd`, which decides the repo.
    """

    # The agent's id. It is set for the reader.
    agent: str
    # The agent's own id for the session, without the `<agent>:` that it is stored under.
    # It starts as the UUID in the file's name, or else as the name up to its first dot.
    session_id: str
    # The absolute folder in which the conversation began. With neither this nor `remote`,
    # `ingest` uses the repo of the folder that holds the transcript.
    cwd: str | None = None
    # The absolute folder in which the agent works now, if the transcript tracks that.
    folder: str | None = None
    # The folder in which the last prompt was typed. It is set for the reader, as are these three.
    prompt_folder: str | None = None
    # Sets of absolute paths: what `git worktree add` and `git init` made, and the edited files.
    worktrees: dict[str, bool] = Field(default_factory=dict)
    new_repos: dict[str, bool] = Field(default_factory=dict)
    edited_files: dict[str, bool] = Field(default_factory=dict)
    # The repo's key, if the transcript names a remote.
    remote: str | None = None
    branch: str | None = None
    # The time of the next turn, in ISO 8601. `Reader.note_time` sets it.
    time: str | None = None
    # The checkout's commit. It is attached to the next turn, and then cleared.
    commit: str | None = None
    # True if the file is a subagent's and not a conversation. `ingest` reports it as skipped.
    is_subagent: bool = False
    # True if a script ran the agent for one prompt, as with `claude -p`, and no person took part.
    is_scripted: bool = False
    # The sessions that this one was forked from, each as `<agent>:<id>`.
    parents: list[str] = Field(default_factory=list)
    # The facts of tool calls that have no result yet, by call id.
    calls: dict[str, list[Fact]] = Field(default_factory=dict)
    # How often each text was said at the current time, for turns that have no id.
    repeats: dict[str, int] = Field(default_factory=dict)
    # When the prompt that is being answered was typed, in epoch seconds. `Screen` sets it.
    asked_at: float | None = None

    def forget_work(self) -> None:
        """Drop what could show a paused stretch in a cursor or in a later turn.

        It is called at the first prompt after that stretch. Extend it for any text that a subclass
        keeps, such as a to-do list.
        """
        self.calls = {}
        self.edited_files = {}


class Position(Shape):
    """How far a transcript has been read.

    In JSON Lines, that is the end of the last whole line. A `WholeFileReader` has no offset and no
    digest: it keeps its place in its state, in whatever way suits its format.
    """

    offset: int = 0
    # The SHA-256 of everything before the offset.
    digest: str | None = None
    # The JSON of the reader's `state_type`.
    state: JsonObject


def remember(recent: dict[str, _Value], key: str, value: _Value) -> None:
    """Make this the newest entry of a dict in a reader's state, and drop the oldest if full."""
    # Removing the key first moves it to the end.
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MAX_REMEMBERED:
        oldest_key = next(iter(recent))
        del recent[oldest_key]


def text_key(text: str) -> str:
    """Return a short key that stands for a text without revealing it."""
    return digest(text)[:_TEXT_KEY_CHARS]
