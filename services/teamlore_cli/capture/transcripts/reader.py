"""The base classes of the agents' transcript readers.

A transcript that grows line by line gets a `LineReader`. Any other, such as one JSON document that
is rewritten as the conversation goes on, gets a `WholeFileReader`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from teamlore.common import limits
from teamlore.common.facts import CommandRun, Fact, FileChanged
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.local.packages import package_of
from teamlore_cli.capture.control.periods import FOREVER, Period
from teamlore_cli.capture.transcripts import effects, outcomes, places
from teamlore_cli.capture.transcripts.lines import read_start
from teamlore_cli.capture.transcripts.markup import PromptMarkup
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_id,
    as_object,
    as_text,
    parse_embedded_json,
)
from teamlore_cli.capture.transcripts.shell_steps import joined
from teamlore_cli.capture.transcripts.state import ReaderState, remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_ROLES = ("user", "assistant", "tool")
_PLAUSIBLE_YEARS = range(2000, 2201)


def time_in(timestamp: object) -> datetime | None:
    """Read a plausible ISO 8601 time. One without a zone is taken to be in UTC."""
    try:
        moment = datetime.fromisoformat(as_text(timestamp))
    except ValueError:
        return None
    if moment.year not in _PLAUSIBLE_YEARS:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Reader:
    """The helpers that make turns. Each turn takes its session, branch and time from `state`."""

    # Set this to a subclass of `ReaderState` to remember more between readings.
    state_type: ClassVar[type[ReaderState]] = ReaderState
    # What the agent adds to prompts. `typed_text.typed_text` removes it.
    markup: ClassVar[PromptMarkup] = PromptMarkup()
    # False if the transcript's branch can be out of date. The branch that a hook saw then wins.
    knows_current_branch: ClassVar[bool] = True

    def __init__(self, path: Path, state: ReaderState, skipped: Counter[str]) -> None:
        self.path = path
        self.state = state
        self.skipped = skipped
        # If the file was rewritten and is read again from its start: the state of the last reading.
        self.earlier_state: JsonObject | None = None
        # The times of the records of this reading, which tell `healing` what it has covered.
        self.times: set[datetime] = set()

    @staticmethod
    def is_fork(head: bytes) -> bool:
        """Say whether a file that starts like this has to be uploaded after its parent."""
        return False

    def note_time(self, timestamp: object) -> None:
        """Set the time of the next turns. Anything but a plausible ISO 8601 time is ignored."""
        moment = time_in(timestamp)
        if moment is None:
            return
        self.times.add(moment)
        time = moment.isoformat()
        if time != self.state.time:
            self.state.time = time
            self.state.repeats = {}

    def period_of(self, time: str | None) -> Period:
        """Return when a turn with this time may have been made, to compare that with a pause."""
        if time is None:
            return self.period_of_file()
        moment = datetime.fromisoformat(time)
        # A time in whole seconds may have been rounded down.
        rounding = 0 if moment.microsecond else 1
        return Period(moment.timestamp(), moment.timestamp() + rounding)

    def period_of_file(self) -> Period:
        """Return the period of an undated turn: any time up to the file's last change."""
        return Period(0, self.path.stat().st_mtime if self.path.is_file() else FOREVER)

    def text_turn(
        self, role: str, text: str, turn_id: str = "", metadata: JsonObject | None = None
    ) -> Iterator[Turn]:
        """Yield the text as one turn, or nothing if it is blank. Call it with `yield from`.

        `role` is "user" for what the person typed, "assistant" for the model's reply, or "tool"
        for a tool call, which `fact_turns` handles. Any other role raises `ValueError`.

        `turn_id` must be unique in the session and the same on every reading, because the gateway
        drops duplicates by id. Without one, an id is made from the time, the role and the text.

        For a reply, `metadata={"final": True}` marks the last message of an answer, and
        `{"final": False}` marks a remark between tool calls.
        """
        text = storable(text).strip()
        if not text:
            return
        if role not in _ROLES:
            # The gateway would refuse the turn, and that would end the whole `ingest`.
            raise ValueError(f"unknown role {role!r}")
        state = self.state
        metadata = dict(metadata or {})
        if state.commit:
            # Only the next turn carries a newly seen commit.
            metadata["commit"] = state.commit
            state.commit = None
        if state.is_scripted and role == "user":
            metadata["scripted"] = True
        if role == "user":
            state.prompt_folder = state.folder
            metadata |= self.folder_metadata()
        yield Turn(
            session_id=f"{state.agent}:{state.session_id}",
            branch=state.branch,
            id=as_id(turn_id) or self._id_from_content(role, text),
            role=role,
            content=text,
            created_at=state.time,
            metadata=metadata,
            folder=state.folder or state.cwd,
        )

    def fact_turns(
        self,
        call_id: str,
        facts: Iterable[Fact],
        output: str = "",
        workdir: object = None,
        first_index: int = 0,
    ) -> Iterator[Turn]:
        """Yield a turn for each fact of a tool call. The call's output is not kept.

        `workdir` is the folder in which the call started, if that may differ from `state.folder`.
        """
        call_facts = effects.of_call(self.state, list(facts), self.folder_of(workdir), output)
        for index, fact in enumerate(call_facts, first_index):
            if commit := outcomes.head_commit(fact, output):
                self.state.commit = commit
            turn_id = f"{call_id}:{index}" if call_id else ""
            metadata: JsonObject = {"fact": fact.model_dump(mode="json", exclude={"written"})}
            if isinstance(fact, CommandRun):
                metadata |= self.folder_metadata(workdir)
            written = fact.written if isinstance(fact, FileChanged) else None
            for turn in self.text_turn("tool", str(fact), turn_id, metadata):
                yield replace(turn, written=written)

    def folder_of(self, workdir: object = None) -> str:
        """Return the agent's folder, or the one that a call's `workdir` names from there."""
        return joined(self.state.folder or self.state.cwd or ".", storable(as_text(workdir)))

    def folder_metadata(self, workdir: object = None) -> JsonObject:
        """Return the metadata that names a turn's folder and package, unless it is at the root."""
        absolute_folder = self.folder_of(workdir)
        folder = places.folder_from_root(self.state, absolute_folder)
        if not folder:
            return {}
        package = package_of(folder, root=absolute_folder.removesuffix(folder))
        return {"folder": folder, "package": package} if package else {"folder": folder}

    def await_result(self, call_id: str, facts: list[Fact]) -> None:
        """Keep a call's facts in `state.calls` until its result says whether they hold."""
        if facts:
            remember(self.state.calls, call_id, facts)

    def _id_from_content(self, role: str, text: str) -> str:
        """Make an id from the turn's hash and a count, which tells identical turns apart."""
        key = text_key(f"{self.state.time} {role} {text}")
        occurrence = self.state.repeats.get(key, 0) + 1
        remember(self.state.repeats, key, occurrence)
        return f"{key}-{occurrence}"


class LineReader(Reader, ABC):
    """Reads JSON Lines. A subclass implements `recognises` and `read`.

    The first record that `recognises` accepts selects this reader for the file. `read` then gets
    that record and every later one, in order. A later upload resumes with a new reader, so keep
    what must be remembered in `self.state` and not in attributes.

    Before its first turn, `read` should set `state.session_id` and `state.cwd` (see `ReaderState`).
    It dates turns with `note_time`, and makes them with `text_turn` and `fact_turns`.

    If a method raises, the rest of the file is not read. `ingest` keeps the turns so far, reports
    an error that names the file, and goes on with the other files. To skip only a bad record,
    get its values with the `as_*` functions in `records`, which accept any value.
    """

    @staticmethod
    @abstractmethod
    def recognises(record: Record) -> bool:
        """Say whether this record is this agent's. It also sees other agents' records."""

    @abstractmethod
    def read(self, record: Record) -> Iterator[Turn]:
        """Yield the turns of the next record, which is one parsed JSON object."""

    def read_end(self) -> Iterator[Turn]:
        """Yield the turns that are still held back when the file ends. It may grow later."""
        return iter(())

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        """Say whether this is a known record without turns, which may precede a recognised one."""
        return False

    @staticmethod
    def explain_lookalike(record: Record) -> str | None:
        """Return advice if the record is from a file that is often mistaken for a transcript."""
        return None


class WholeFileReader(Reader, ABC):
    """Reads a file of any format. A subclass implements `recognises` and `read`.

    `read` is called once for each upload, with the state that the last upload saved. To skip what
    it has read before, set `state_type` to a subclass of `ReaderState` with a field such as
    `messages_read: int = 0`.

    Before its first turn, `read` should set `state.session_id` and `state.cwd` (see `ReaderState`).
    It dates turns with `note_time`, and makes them with `text_turn` and `fact_turns`.

    If a method raises, the rest of the file is not read. `ingest` keeps the turns so far, reports
    an error that names the file, and goes on with the other files.
    """

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool:
        """Say whether a file is this agent's, from its first 256 KiB after decompression."""

    @abstractmethod
    def read(self) -> Iterator[Turn]:
        """Yield the turns added to `self.path` since the last reading, and update the state."""

    def load_document(self) -> Record:
        """Return the file's one JSON object. It is empty if the file is half written or too big."""
        # One extra byte shows whether the file is over the limit.
        data = read_start(self.path, limits.TRANSCRIPT_LINE_BYTES + 1)
        if len(data) > limits.TRANSCRIPT_LINE_BYTES:
            self.skipped[Skip.OVERSIZED_LINE] += 1
            return {}
        document = as_object(parse_embedded_json(data.decode("utf-8-sig", "replace")))
        if not document:
            self.skipped[Skip.DAMAGED_LINE] += 1
        return document
