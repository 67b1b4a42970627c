"""Read Claude Code's transcripts.

A subagent's tool calls are kept, and its messages are not. Depending on the version, its records
are marked `isSidechain`, are wrapped in `progress` records, or have a file of their own.
"""

from collections.abc import Iterator
from pathlib import Path

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.agents.claude_code import calls, queue, rewinds, subagents
from teamlore_cli.agents.claude_code.prompts import PromptReader
from teamlore_cli.capture.transcripts import added_lines
from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_branch,
    as_id,
    as_object,
    as_objects,
    as_text,
    text_blocks,
)
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_MESSAGE_TYPES = ("user", "assistant", "attachment")
_BOOKKEEPING_TYPES = ("system", "summary", "progress", "tag", "mode", "api-request-blob")
_NOT_TYPED_FLAGS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
# That of `claude -p`.
_SCRIPTED_ENTRYPOINT = "sdk-cli"


class ClaudeCodeReader(PromptReader):
    @staticmethod
    def recognises(record: Record) -> bool:
        kind = as_text(record.get("type"))
        if kind in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return kind == "attachment"

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        kind = as_text(record.get("type"))
        if kind in _BOOKKEEPING_TYPES:
            return True
        # Most versions add types like `ai-title` or `cost-state`, which hold no message.
        return "-" in kind and "message" not in record

    def read(self, record: Record) -> Iterator[Turn]:
        kind = as_text(record.get("type"))
        if kind in _MESSAGE_TYPES:
            yield from self._read_message(record)
        elif not self.is_bookkeeping(record):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        elif not self.state.has_main_thread:
            return
        elif kind == "queue-operation":
            self.note_time(record.get("timestamp"))
            queue.note_operation(self.state, record)
        elif kind == "progress":
            data = as_object(record.get("data"))
            yield from self._read_subagent_record(as_object(data.get("message")))
        else:
            rewinds.note_record(self.state, record)

    def read_end(self) -> Iterator[Turn]:
        if self.state.is_subagent:
            return
        # A subagent that runs in the background may not have reported back.
        for file in subagents.files_of(self.path):
            yield from self._read_subagent_file(file)
        yield from self.read_unfinished_prompts()

    def _read_message(self, record: Record) -> Iterator[Turn]:
        if record.get("isSidechain") is True:
            # A file counts as a subagent's until it shows a record of the main conversation.
            self.state.is_subagent = not self.state.has_main_thread
            if self.state.has_main_thread:
                yield from self._read_subagent_record(record)
            return
        self._note_session(record)

        content = as_object(record.get("message")).get("content")
        if record["type"] == "attachment":
            yield from self._read_attachment(record)
        elif not isinstance(content, str | list):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        elif record["type"] == "user":
            yield from self._read_user(record, content)
        else:
            yield from self._read_assistant(record, content)
        rewinds.note_record(self.state, record)

    def _note_session(self, record: Record) -> None:
        state = self.state
        state.has_main_thread = True
        state.is_subagent = False
        # A resumed conversation can open with records of the session that it continues.
        state.session_id = as_id(record.get("sessionId")) or state.session_id
        state.branch = as_branch(record.get("gitBranch")) or state.branch
        state.folder = storable(as_text(record.get("cwd"))) or state.folder
        state.cwd = state.cwd or state.folder
        state.is_scripted = record.get("entrypoint") == _SCRIPTED_ENTRYPOINT
        self.note_time(record.get("timestamp"))

    def _read_attachment(self, record: Record) -> Iterator[Turn]:
        attachment = as_object(record.get("attachment"))
        if attachment.get("type") != "queued_command":
            return
        is_prompt = attachment.get("commandMode", "prompt") == "prompt"
        if is_prompt and _is_by_person(attachment) and _is_by_person(record):
            yield from self.read_queued_command(record, attachment.get("prompt"))

    def _read_user(self, record: Record, content: object) -> Iterator[Turn]:
        if _blocks_of_type(content, "tool_result"):
            yield from self._read_results(record, content, self.state.shell_folder)
            self.state.shell_folder = self.state.folder
            return
        text = "".join(text_blocks(content))
        if text.startswith("<task-notification>"):
            yield from self._read_subagent(text_in_tag(text, "task-id"))
        if _is_by_person(record):
            yield from self._report_abandoned_calls()
            yield from self.read_prompt(record, content)

    def _read_assistant(self, record: Record, content: object) -> Iterator[Turn]:
        message = record["message"]
        # Claude Code writes these messages itself. They are not the model's replies.
        if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        reply_id = as_id(message.get("id"))
        if reply_id != self.state.reply_id:
            self.state.reply_id = reply_id
            yield from self._report_abandoned_calls()
            yield from self.read_before_reply()

        self.state.shell_folder = self.state.folder
        tool_calls = _blocks_of_type(content, "tool_use")
        yield from self._read_reply(record, tool_calls)
        for call in tool_calls:
            call_id = as_id(call.get("id"))
            self.await_result(call_id, calls.expected_facts(self.state, call_id, call))

    def _read_reply(self, record: Record, tool_calls: list[Record]) -> Iterator[Turn]:
        message = record["message"]
        plans = [
            as_text(as_object(call.get("input")).get("plan"))
            for call in tool_calls
            if call.get("name") == "ExitPlanMode"
        ]
        # A reply is final if it ends the answer, with no tool call to follow.
        metadata: JsonObject = {}
        if plans:
            metadata["proposal"] = True
        elif message.get("stop_reason"):
            metadata["final"] = message["stop_reason"] != "tool_use"
        elif tool_calls:
            metadata["final"] = False

        text = "\n\n".join(text_blocks(message["content"]) + plans)
        yield from self.text_turn("assistant", text, as_text(record.get("uuid")), metadata)

    def _read_results(self, record: Record, content: object, workdir: object) -> Iterator[Turn]:
        details = as_object(record.get("toolUseResult"))
        for result in _blocks_of_type(content, "tool_result"):
            call_id = as_id(result.get("tool_use_id"))
            output = "\n".join(text_blocks(result.get("content")))
            failed = result.get("is_error") is True
            queue.note_result(self.state, was_refused=output.startswith(calls.REFUSED_BY_PERSON))
            settled = calls.result_facts(self.state, call_id, output, details, failed=failed)
            yield from self.fact_turns(call_id, settled, output, workdir)
        yield from self._read_subagent(as_text(details.get("agentId")))

    def _read_subagent(self, agent_id: str) -> Iterator[Turn]:
        if file := subagents.file_of(self.path, agent_id):
            yield from self._read_subagent_file(file)

    def _read_subagent_file(self, file: Path) -> Iterator[Turn]:
        for record in subagents.new_records(self.state, file):
            yield from self._read_subagent_record(record)

    def _read_subagent_record(self, record: Record) -> Iterator[Turn]:
        content = as_object(record.get("message")).get("content")
        if content is None:
            return
        self.note_time(record.get("timestamp"))
        for call in _blocks_of_type(content, "tool_use"):
            # A subagent's changes to files are real, but its to-do list is its own.
            self.await_result(as_id(call.get("id")), calls.work_facts(self.state, call))
        yield from self._read_results(record, content, record.get("cwd"))

    def _report_abandoned_calls(self) -> Iterator[Turn]:
        """Yield turns for the calls that never got a result before the next prompt or reply."""
        abandoned = self.state.calls
        self.state.calls = {}
        for call_id, expected in abandoned.items():
            actions = [fact for fact in expected if not isinstance(fact, facts.Answered)]
            # Nothing says that such an edit was made, so it is blamed for no line.
            yield from self.fact_turns(call_id, added_lines.attach(actions, None))


def _is_by_person(record: Record) -> bool:
    if any(record.get(flag) for flag in _NOT_TYPED_FLAGS):
        return False
    return as_object(record.get("origin")).get("kind") in (None, "human")


def _blocks_of_type(content: object, kind: str) -> list[Record]:
    return [block for block in as_objects(content) if block.get("type") == kind]
