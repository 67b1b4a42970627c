"""What is needed to go on from the middle of a transcript.

Cursors store it, and outlive releases: add fields only with defaults.
"""

from typing import TypeVar

from pydantic import Field

from teamlore.common.facts import Fact
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.ids import digest

_Value = TypeVar("_Value")

# State must not grow with the file.
_MOST_REMEMBERED = 256
_TEXT_KEY_CHARS = 24


class ReaderState(Shape):
    """What a reader has learned so far. It is saved, so any text in it must be redacted."""

    agent: str
    # The agent's own id for the session, without the `<agent>:` that it is stored under.
    session_id: str
    cwd: str | None = None
    # The repo's key, if the transcript names a remote.
    remote: str | None = None
    branch: str | None = None
    time: str | None = None
    # Known, but not yet attached to a turn.
    commit: str | None = None
    is_subagent: bool = False
    # The sessions that this one was forked from.
    parents: list[str] = Field(default_factory=list)
    # The facts of tool calls that have no result yet, by call id.
    calls: dict[str, list[Fact]] = Field(default_factory=dict)
    # How often each text was said at the current time, for turns that have no id.
    repeats: dict[str, int] = Field(default_factory=dict)


class Position(Shape):
    """How far a transcript has been read.

    In JSON Lines, that is the end of the last whole line. A `WholeFileReader` has no offset and no
    digest: it keeps its place in its state, in whatever way suits its format.
    """

    offset: int = 0
    # Of everything before the offset.
    digest: str | None = None
    # A `ReaderState`, of the reader's own subclass.
    state: JsonObject


def remember(recent: dict[str, _Value], key: str, value: _Value) -> None:
    """Make this the newest entry of a dict in a reader's state, and drop the oldest if full."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        oldest_key = next(iter(recent))
        del recent[oldest_key]


def text_key(text: str) -> str:
    """Return a short key that stands for a text without revealing it."""
    return digest(text)[:_TEXT_KEY_CHARS]
