"""What the readers of both agents share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import Field

from teamlore.common import limits
from teamlore.common.facts import Fact
from teamlore.common.shapes import Shape
from teamlore.common.text import storable
from teamlore.ids import digest
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.records import Record, as_text

# State must not grow with the file.
_REMEMBERED = 256


@dataclass(frozen=True)
class Turn:
    session_id: str
    branch: str | None
    # The same on every reading, which is what makes a second upload harmless.
    id: str
    role: str
    content: str
    created_at: str | None
    metadata: dict[str, Any]


class ReaderState(Shape):
    """What a reader needs to go on from the middle of a file. It is saved, so it is redacted."""

    agent: str
    session_id: str
    cwd: str | None = None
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


class Reader(ABC):
    agent: ClassVar[str]
    state_type: ClassVar[type[ReaderState]]

    def __init__(self, state: ReaderState, skipped: Counter[str]) -> None:
        self.state = state
        self.skipped = skipped

    @staticmethod
    @abstractmethod
    def recognises(record: Record) -> bool: ...

    @abstractmethod
    def read(self, record: Record) -> Iterator[Turn]: ...

    def note_time(self, record: Record) -> None:
        try:
            moment = datetime.fromisoformat(as_text(record.get("timestamp")))
        except ValueError:
            return
        if 2000 <= moment.year <= 2200:
            time = moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
            if time != self.state.time:
                self.state.time, self.state.repeats = time, {}

    def said(self, role: str, text: str, turn_id: str = "", **metadata: Any) -> Iterator[Turn]:
        text = storable(text).strip()
        if not text:
            return
        state = self.state
        if state.commit:
            metadata["commit"], state.commit = state.commit, None
        yield Turn(
            f"{self.agent}:{state.session_id}",
            state.branch,
            name_for(turn_id) or self._id_by_content(role, text),
            role,
            text,
            state.time,
            metadata,
        )

    def report(self, call_id: str, facts: Iterable[Fact], output: str = "") -> Iterator[Turn]:
        for position, fact in enumerate(facts):
            self.state.commit = tools.head_commit(fact, output) or self.state.commit
            turn_id = call_id and f"{call_id}:{position}"
            yield from self.said("tool", str(fact), turn_id, fact=fact.as_json())

    def await_result(self, call_id: str, facts: list[Fact]) -> None:
        if facts:
            remember(self.state.calls, call_id, facts)

    def _id_by_content(self, role: str, text: str) -> str:
        key = digest(f"{self.state.time} {role} {text}")[:24]
        remember(self.state.repeats, key, self.state.repeats.get(key, 0) + 1)
        return f"{key}-{self.state.repeats[key]}"


def name_for(value: object) -> str:
    """An id or branch from a transcript, in a form that the gateway accepts."""
    name = storable(as_text(value)).strip()
    return name if len(name) <= limits.IDENTIFIER_CHARS - 32 else digest(name)


def branch_name(value: object) -> str | None:
    """`HEAD` means that no branch was checked out."""
    return None if value == "HEAD" else name_for(value) or None


def remember(recent: dict[str, Any], key: str, value: object) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
