"""Read Claude Code's transcripts.

A record marked `isSidechain` is a subagent's. Its tool calls are kept, and its messages are not.
"""

from collections.abc import Iterator

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.agents.claude_code import calls
from teamlore_cli.agents.claude_code.markup import INTERRUPTED, MARKUP
from teamlore_cli.agents.claude_code.state import ClaudeCodeState
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.reader import LineReader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_branch,
    as_id,
    as_object,
    as_objects,
    as_text,
    count_images,
    text_blocks,
)
from teamlore_cli.capture.transcripts.turns import Skip, Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

_BOOKKEEPING_TYPES = frozenset(
    "system summary progress queue-operation file-history-snapshot last-prompt "
    "permission-mode ai-title custom-title agent-name pr-link tag mode".split()
)
_NOT_TYPED_FLAGS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
_SLASH_COMMAND_CHARS = 100


class ClaudeCodeReader(LineReader):
    state_type = ClaudeCodeState
    markup = MARKUP
    state: ClaudeCodeState

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = as_text(record.get("type"))
        if kind in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return kind == "attachment"

    @staticmethod
    def is_bookkeeping(record: Record) -> bool:
        return as_text(record.get("type")) in _BOOKKEEPING_TYPES

    def read(self, record: Record) -> Iterator[Turn]:
        kind = as_text(record.get("type"))
        if kind not in ("user", "assistant", "attachment"):
            if not self.is_bookkeeping(record):
                self.skipped[Skip.UNKNOWN_RECORD] += 1
            return

        # A file counts as a subagent's until it shows a record of the main conversation.
        if not _is_sidechain(record):
            self.state.has_main_thread = True
            self._note_session(record)
        self.state.is_subagent = not self.state.has_main_thread
        if self.state.is_subagent:
            return
        self.note_time(record.get("timestamp"))

        content = as_object(record.get("message")).get("content")
        if kind == "attachment":
            yield from self._read_attachment(record)
        elif not isinstance(content, str | list):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        elif kind == "user":
            yield from self._read_user(record, content)
        else:
            yield from self._read_assistant(record, content)

    def _note_session(self, record: Record) -> None:
        state = self.state
        # A resumed conversation can open with records of the session that it continues.
        state.session_id = as_id(record.get("sessionId")) or state.session_id
        state.branch = as_branch(record.get("gitBranch")) or state.branch
        if not state.cwd:
            state.cwd = storable(as_text(record.get("cwd"))) or None

    def _read_attachment(self, record: Record) -> Iterator[Turn]:
        """Read a prompt that was typed while the agent was working. It has no `user` record."""
        attachment = as_object(record.get("attachment"))
        if _is_sidechain(record) or attachment.get("type") != "queued_command":
            return
        is_prompt = attachment.get("commandMode", "prompt") == "prompt"
        if is_prompt and _is_by_person(attachment) and _is_by_person(record):
            yield from self._read_prompt(record, attachment.get("prompt"))

    def _read_user(self, record: Record, content: object) -> Iterator[Turn]:
        results = _blocks_of_type(content, "tool_result")
        if results:
            for result in results:
                yield from self._read_result(result, as_object(record.get("toolUseResult")))
        elif _is_by_person(record) and not _is_sidechain(record):
            yield from self._report_abandoned_calls()
            yield from self._read_prompt(record, content)

    def _read_prompt(self, record: Record, content: object) -> Iterator[Turn]:
        self.skipped[Skip.IMAGE] += count_images(content)
        record_id = as_text(record.get("uuid"))
        blocks = text_blocks(content)
        typed = typed_text(blocks)
        raw_text = "".join(blocks).lstrip()

        if typed.startswith("<bash-input>"):
            # The person ran a shell command with `!`.
            command = tools.command_fact(text_in_tag(typed, "bash-input"))
            metadata = {"fact": command.as_json(), "typed": True}
            yield from self.text_turn("tool", str(command), record_id, metadata)
        elif typed:
            yield from self.text_turn("user", typed, record_id)
        elif raw_text.startswith(INTERRUPTED):
            yield from self.fact_turns(record_id, [facts.Stopped()])
        elif raw_text.startswith("<command-"):
            yield from self._read_slash_command(record_id, raw_text)

    def _read_slash_command(self, record_id: str, raw_text: str) -> Iterator[Turn]:
        name = text_in_tag(raw_text, "command-name")
        if not name:
            return
        command = tools.brief("/" + name.lstrip("/"), _SLASH_COMMAND_CHARS)
        if not facts.is_agent_setting(command):
            yield from self.fact_turns(record_id, [facts.SlashCommand(name=command)])

    def _read_assistant(self, record: Record, content: object) -> Iterator[Turn]:
        # Claude Code writes these messages itself. They are not the model's replies.
        if record.get("isApiErrorMessage") or record["message"].get("model") == "<synthetic>":
            return
        tool_calls = _blocks_of_type(content, "tool_use")
        if not _is_sidechain(record):
            yield from self._read_reply(record, tool_calls)

        for call in tool_calls:
            call_id = as_id(call.get("id"))
            expected = calls.expected_facts(self.state, call_id, call)
            if _is_sidechain(record):
                # A subagent's changes to files are real, but its to-do list is its own.
                expected = [fact for fact in expected if not isinstance(fact, facts.PlanSet)]
            self.await_result(call_id, expected)

    def _read_reply(self, record: Record, tool_calls: list[Record]) -> Iterator[Turn]:
        message = record["message"]
        reply_id = as_id(message.get("id"))
        if reply_id != self.state.reply_id:
            self.state.reply_id = reply_id
            yield from self._report_abandoned_calls()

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

    def _read_result(self, result: Record, details: Record) -> Iterator[Turn]:
        call_id = as_id(result.get("tool_use_id"))
        output = "\n".join(text_blocks(result.get("content")))
        failed = result.get("is_error") is True
        settled = calls.result_facts(self.state, call_id, output, details, failed=failed)
        yield from self.fact_turns(call_id, settled, output)

    def _report_abandoned_calls(self) -> Iterator[Turn]:
        """Yield turns for the calls that never got a result before the next prompt or reply."""
        abandoned = self.state.calls
        self.state.calls = {}
        for call_id, expected in abandoned.items():
            actions = [fact for fact in expected if not isinstance(fact, facts.Answered)]
            yield from self.fact_turns(call_id, actions)


def _is_sidechain(record: Record) -> bool:
    return record.get("isSidechain") is True


def _is_by_person(record: Record) -> bool:
    if any(record.get(flag) for flag in _NOT_TYPED_FLAGS):
        return False
    return as_object(record.get("origin")).get("kind") in (None, "human")


def _blocks_of_type(content: object, kind: str) -> list[Record]:
    return [block for block in as_objects(content) if block.get("type") == kind]
