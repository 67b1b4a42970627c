"""The base classes of the agents' transcript readers.

A transcript that grows line by line gets a `LineReader`. Any other, such as one JSON document that
is rewritten as the conversation goes on, gets a `WholeFileReader`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from teamlore.common import limits
from teamlore.common.facts import Fact
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.capture.transcripts import outcomes
from teamlore_cli.capture.transcripts.lines import read_start
from teamlore_cli.capture.transcripts.markup import PromptMarkup
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_id,
    as_object,
    as_text,
    parse_embedded_json,
)
from teamlore_cli.capture.transcripts.state import ReaderState, remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_PLAUSIBLE_YEARS = range(2000, 2201)


class Reader:
    """Makes turns, and keeps the state that they take their session, branch and time from."""

    state_type: ClassVar[type[ReaderState]] = ReaderState
    markup: ClassVar[PromptMarkup] = PromptMarkup()
    # False if the transcript's branch can be out of date, so that a hook's is preferred.
    knows_current_branch: ClassVar[bool] = True

    def __init__(self, path: Path, state: ReaderState, skipped: Counter[str]) -> None:
        self.path = path
        self.state = state
        self.skipped = skipped

    @staticmethod
    def is_fork(head: bytes) -> bool:
        """Say whether a file that starts like this has to be uploaded after its parent."""
        return False

    def note_time(self, timestamp: object) -> None:
        """Date the turns that follow. Anything but a plausible ISO 8601 time is ignored."""
        try:
            moment = datetime.fromisoformat(as_text(timestamp))
        except ValueError:
            return
        if moment.year not in _PLAUSIBLE_YEARS:
            return
        time = moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
        if time != self.state.time:
            self.state.time = time
            self.state.repeats = {}

    def text_turn(
        self, role: str, text: str, turn_id: str = "", metadata: JsonObject | None = None
    ) -> Iterator[Turn]:
        """Yield the text as a turn, unless it is blank. Without an id, one is made from it."""
        text = storable(text).strip()
        if not text:
            return
        state = self.state
        metadata = dict(metadata or {})
        if state.commit:
            metadata["commit"] = state.commit
            state.commit = None
        yield Turn(
            session_id=f"{state.agent}:{state.session_id}",
            branch=state.branch,
            id=as_id(turn_id) or self._id_from_content(role, text),
            role=role,
            content=text,
            created_at=state.time,
            metadata=metadata,
        )

    def fact_turns(self, call_id: str, facts: Iterable[Fact], output: str = "") -> Iterator[Turn]:
        """Yield a turn for each fact of a tool call. The call's output is not kept."""
        for index, fact in enumerate(facts):
            if commit := outcomes.head_commit(fact, output):
                self.state.commit = commit
            turn_id = f"{call_id}:{index}" if call_id else ""
            yield from self.text_turn("tool", str(fact), turn_id, {"fact": fact.as_json()})

    def await_result(self, call_id: str, facts: list[Fact]) -> None:
        """Keep a call's facts in `state.calls` until its result says whether they hold."""
        if facts:
            remember(self.state.calls, call_id, facts)

    def _id_from_content(self, role: str, text: str) -> str:
        key = text_key(f"{self.state.time} {role} {text}")
        occurrence = self.state.repeats.get(key, 0) + 1
        remember(self.state.repeats, key, occurrence)
        return f"{key}-{occurrence}"


class LineReader(Reader, ABC):
    """Reads JSON Lines. It is handed each record once, from the first that it recognises."""

    @staticmethod
    @abstractmethod
    def recognises(record: Record) -> bool:
        """Say whether only this agent writes such a record."""

    @abstractmethod
    def read(self, record: Record) -> Iterator[Turn]:
        """Yield the turns of the next record."""

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        """Say whether this is a known record without turns, which may precede a recognised one."""
        return False

    @staticmethod
    def explain_lookalike(record: Record) -> str | None:
        """Say what to use instead, if the record is from a file that passes for a transcript."""
        return None


class WholeFileReader(Reader, ABC):
    """Reads a file of any format, and keeps its place in a `state_type` of its own."""

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool:
        """Say whether a file that starts like this, once decompressed, is this agent's."""

    @abstractmethod
    def read(self) -> Iterator[Turn]:
        """Yield the turns of `self.path` that the state does not cover, and bring it up to date."""

    def load_document(self) -> Record:
        """Return the file's one JSON object. It is empty if the file is half written or too big."""
        data = read_start(self.path, limits.TRANSCRIPT_LINE_BYTES + 1)
        if len(data) > limits.TRANSCRIPT_LINE_BYTES:
            self.skipped[Skip.OVERSIZED_LINE] += 1
            return {}
        document = as_object(parse_embedded_json(data.decode("utf-8-sig", "replace")))
        if not document:
            self.skipped[Skip.DAMAGED_LINE] += 1
        return document
