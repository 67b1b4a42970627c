"""Read OpenCode's conversations, from its database or from the output of `opencode export`.

A subagent has a session of its own. Its tool calls are kept, and its messages are not.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from teamlore.common import facts
from teamlore.common.text import storable
from teamlore_cli.agents.opencode import calls, prompts, storage, timeline
from teamlore_cli.agents.opencode.storage import Conversation
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.databases import DatabaseReader
from teamlore_cli.capture.transcripts.locations import is_in_database
from teamlore_cli.capture.transcripts.records import Record, as_id, as_object, as_objects, as_text
from teamlore_cli.capture.transcripts.state import ReaderState, remember
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_EXPORT_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"info"\s*:')
_PART_TYPES = frozenset(
    "text tool file subtask agent reasoning step-start step-finish snapshot patch retry "
    "compaction".split()
)
# `opencode run` gives its session this rule, since nobody is there to answer.
_NO_QUESTIONS = {"permission": "question", "pattern": "*", "action": "deny"}
_MAX_REMEMBERED_PROMPTS = 256


class OpenCodeState(ReaderState):
    # For the session and each of its subagents': the last message that was read.
    last_read: dict[str, timeline.Place] = Field(default_factory=dict)
    # The ids of the latest prompts. `/undo` deletes messages, so this is how it is noticed.
    prompt_ids: list[str] = Field(default_factory=list)
    # The start of the last plan that was proposed.
    plan: str = ""
    # True if the last user message stood for a shell command that the person typed.
    is_typed_command: bool = False

    def forget_work(self) -> None:
        super().forget_work()
        self.plan = ""


class OpenCodeReader(DatabaseReader):
    state_type = OpenCodeState
    database_name = "opencode*.db"
    # OpenCode does not record the branch.
    knows_current_branch = False
    state: OpenCodeState

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_EXPORT_START.match(head)) and b'"ses_' in head

    @staticmethod
    def session_ids(database: Path) -> list[str]:
        return storage.session_ids(database)

    @staticmethod
    def changed_at(path: Path) -> float | None:
        return storage.changed_at(path)

    def read(self) -> Iterator[Turn]:
        if is_in_database(self.path):
            with storage.from_database(self.path) as conversation:
                yield from self._read_conversation(conversation)
        elif document := self.load_document():
            yield from self._read_conversation(storage.from_export(document))

    def _read_conversation(self, conversation: Conversation) -> Iterator[Turn]:
        state = self.state
        session = conversation.session
        state.session_id = as_id(session.get("id")) or state.session_id
        state.cwd = storable(as_text(session.get("directory"))) or None
        state.is_scripted = _NO_QUESTIONS in as_objects(session.get("permission"))
        state.is_subagent = bool(session.get("parentID"))
        if state.is_subagent:
            return

        known_messages = [message for message in conversation.messages if _is_known(message)]
        self.skipped[Skip.UNKNOWN_RECORD] += len(conversation.messages) - len(known_messages)
        messages = timeline.standing(known_messages, session)
        yield from self._report_undone_prompts(messages)
        for message in timeline.ready_to_read(messages, state.last_read):
            parts = conversation.parts_of(message["id"])
            if not parts and message["role"] == "user" and message is messages[-1]:
                # A prompt's parts are written just after its message.
                return
            yield from self._read_message(message, parts)
            remember(state.last_read, message["sessionID"], timeline.place_of(message))

    def _report_undone_prompts(self, messages: list[Record]) -> Iterator[Turn]:
        state = self.state
        standing_ids = {message["id"] for message in messages}
        undone_ids = [id_ for id_ in state.prompt_ids if id_ not in standing_ids]
        if not undone_ids:
            return
        state.prompt_ids = [id_ for id_ in state.prompt_ids if id_ in standing_ids]
        undo = facts.Stopped(withdrawn_requests=len(undone_ids))
        yield from self.fact_turns(f"undo:{undone_ids[0]}", [undo])

    def _read_message(self, message: Record, all_parts: list[Record]) -> Iterator[Turn]:
        parts = [part for part in all_parts if _is_known_part(part)]
        self.skipped[Skip.UNKNOWN_RECORD] += len(all_parts) - len(parts)
        created_at = datetime.fromtimestamp(message["time"]["created"] / 1_000, UTC)
        self.note_time(created_at.isoformat())

        if message["sessionID"] != self.state.session_id:
            yield from self._read_subagent_calls(parts)
        elif message["role"] == "user":
            yield from self._read_prompt(message["id"], parts)
        elif not message.get("summary"):
            # A summary is what a compaction wrote, and no reply.
            yield from self._read_reply(message, parts)

    def _read_prompt(self, message_id: str, parts: list[Record]) -> Iterator[Turn]:
        state = self.state
        state.is_typed_command = prompts.announces_shell_command(parts)
        images = [part for part in parts if as_text(part.get("mime")).startswith("image/")]
        self.skipped[Skip.IMAGE] += len(images)
        if prompt := prompts.typed_prompt(parts, is_scripted=state.is_scripted):
            state.prompt_ids = [*state.prompt_ids, message_id][-_MAX_REMEMBERED_PROMPTS:]
            yield from self.text_turn("user", prompt, message_id)

    def _read_reply(self, message: Record, parts: list[Record]) -> Iterator[Turn]:
        folder = as_text(as_object(message.get("path")).get("cwd"))
        self.state.folder = storable(folder) or None
        error = as_object(message.get("error"))
        has_calls = any(part.get("type") == "tool" for part in parts)
        is_final = not has_calls and not error

        for part in parts:
            text = as_text(part.get("text"))
            if part.get("type") == "tool":
                yield from self._read_call(part)
            elif part.get("type") != "text":
                continue
            elif is_final and message.get("agent") == "plan":
                yield from self._propose(text, part["id"])
            else:
                yield from self.text_turn("assistant", text, part["id"], {"final": is_final})
        if error.get("name") == "MessageAbortedError":
            yield from self.fact_turns(message["id"], [facts.Stopped()])

    def _read_call(self, call: Record) -> Iterator[Turn]:
        state = self.state
        if plan := calls.written_plan(call):
            yield from self._propose(plan, call["id"])
        result = as_object(call.get("state"))
        output = as_text(result.get("output"))
        workdir = as_object(result.get("input")).get("workdir")
        call_facts = calls.call_facts(call, state.cwd, state.plan)
        for turn in self.fact_turns(call["id"], call_facts, output, workdir):
            if state.is_typed_command:
                turn.metadata["typed"] = True
            yield turn

    def _read_subagent_calls(self, parts: list[Record]) -> Iterator[Turn]:
        for part in parts:
            # A subagent's changes to files are real, but its to-do list is its own.
            if part.get("type") == "tool" and part.get("tool") != "todowrite":
                yield from self._read_call(part)

    def _propose(self, plan: str, part_id: str) -> Iterator[Turn]:
        self.state.plan = tools.brief(plan, tools.STEP_CHARS)
        yield from self.text_turn("assistant", plan, part_id, {"proposal": True})


def _is_known(message: Record) -> bool:
    has_ids = _is_id(message.get("id")) and _is_id(message.get("sessionID"))
    has_time = timeline.created_at(message) is not None
    return has_ids and has_time and message.get("role") in ("user", "assistant")


def _is_known_part(part: Record) -> bool:
    return _is_id(part.get("id")) and as_text(part.get("type")) in _PART_TYPES


def _is_id(value: object) -> bool:
    return bool(value) and as_id(value) == value
