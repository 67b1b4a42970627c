"""Read Copilot CLI's transcripts, which it calls session events.

A record with an `agentId` is a subagent's. Its tool calls are kept, and its messages are not.
"""

from collections.abc import Iterator
from functools import cached_property

from teamlore.common import facts
from teamlore.common.text import storable
from teamlore_cli.agents.copilot_cli import calls
from teamlore_cli.agents.copilot_cli.state import CopilotState
from teamlore_cli.capture.transcripts import dialogs, tools
from teamlore_cli.capture.transcripts.markup import PromptMarkup
from teamlore_cli.capture.transcripts.reader import LineReader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_branch,
    as_id,
    as_object,
    as_objects,
    as_text,
)
from teamlore_cli.capture.transcripts.state import remember
from teamlore_cli.capture.transcripts.turns import Skip, Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

_MESSAGE_TYPES = ("user.message", "assistant.message")
_CONTEXT_TYPES = ("session.start", "session.resume", "session.context_changed")
_CALL_TYPES = ("tool.execution_start", "tool.user_requested")
# Any other type that starts like this holds no turn. Copilot has over seventy such types.
_BOOKKEEPING_PREFIXES = tuple(
    "assistant.fusion_ assistant.reasoning assistant.turn_ external_tool. hook. mcp. model. "
    "permission. session. skill. subagent. system. tool_search.".split()
)
# In the system prompt of `copilot -p`.
_SCRIPTED_NOTICE = "You are running in non-interactive mode"


class CopilotReader(LineReader):
    state_type = CopilotState
    markup = PromptMarkup(injected_tags=("system_notification", "system_reminder"))
    # Copilot records the branch only when a session starts, resumes or changes its folder.
    knows_current_branch = False
    state: CopilotState
    # A prompt is held back, because the system prompt after it says whether a script sent it.
    _held_prompt: Record | None = None

    @staticmethod
    def recognises(record: Record) -> bool:
        is_known_type = record.get("type") in ("session.start", *_MESSAGE_TYPES)
        return is_known_type and isinstance(record.get("data"), dict)

    def read(self, record: Record) -> Iterator[Turn]:
        kind = as_text(record.get("type"))
        data = as_object(record.get("data"))
        is_subagent = bool(record.get("agentId") or data.get("parentToolCallId"))
        if kind == "session.start":
            self._note_start(data)
        elif as_text(record.get("timestamp")) < self.state.started_at and "timestamp" in record:
            # A fork's copy of a record of its parent.
            return
        if kind == "system.message" and not is_subagent:
            self.state.is_scripted = _SCRIPTED_NOTICE in as_text(data.get("content"))
        elif kind.startswith(("hook.", "session.mode_notice")):
            # These can stand between a prompt and the system prompt.
            return

        yield from self._read_held_prompt()
        self.note_time(record.get("timestamp"))
        record_id = as_id(record.get("id"))
        if kind in _CALL_TYPES:
            self._start_call(data)
        elif kind == "tool.execution_complete":
            yield from self._read_result(data)
        elif kind == "permission.completed":
            reason = as_text(as_object(data.get("result")).get("feedback"))
            yield from self.fact_turns(record_id, dialogs.refused_call_facts(reason))
        elif kind in _MESSAGE_TYPES and not isinstance(data.get("content"), str):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        elif not is_subagent:
            yield from self._read_conversation(kind, record_id, record)

    def read_end(self) -> Iterator[Turn]:
        return self._read_held_prompt()

    def _read_conversation(self, kind: str, record_id: str, record: Record) -> Iterator[Turn]:
        data = as_object(record.get("data"))
        if kind in _CONTEXT_TYPES:
            self._note_context(as_object(data.get("context", data)))
        elif kind == "user.message":
            self._held_prompt = record
        elif kind == "assistant.message":
            metadata = {"final": not data.get("toolRequests")}
            yield from self.text_turn("assistant", data["content"], record_id, metadata)
        elif kind == "session.task_complete":
            summary = as_text(data.get("summary"))
            yield from self.text_turn("assistant", summary, record_id, {"final": True})
        elif kind == "human_response.recorded":
            yield from self._read_answer(record_id, as_object(data.get("response")))
        elif kind == "abort":
            self.state.todos_after_call = {}
            yield from self.fact_turns(record_id, [facts.Stopped()])
        elif kind == "session.info" and data.get("infoType") == "rewind":
            yield from self._read_rewind(record_id)
        elif not kind.startswith(_BOOKKEEPING_PREFIXES):
            self.skipped[Skip.UNKNOWN_RECORD] += 1

    def _note_start(self, start: Record) -> None:
        self.state.session_id = as_id(start.get("sessionId")) or self.state.session_id
        self.state.started_at = storable(as_text(start.get("startTime")))

    def _note_context(self, context: Record) -> None:
        state = self.state
        state.folder = storable(as_text(context.get("cwd"))) or state.folder
        state.cwd = state.cwd or state.folder
        state.branch = as_branch(context.get("branch")) or state.branch
        state.commit = as_id(context.get("headCommit")) or None

    def _read_held_prompt(self) -> Iterator[Turn]:
        record = self._held_prompt
        if record is None:
            return
        self._held_prompt = None
        message = record["data"]
        if not _is_by_person(message):
            return
        for attachment in as_objects(message.get("attachments")):
            if as_text(attachment.get("mimeType")).startswith("image/"):
                self.skipped[Skip.IMAGE] += 1
        if text := typed_text([message["content"]]):
            prompt_id = as_id(record.get("id"))
            self._prompts_not_seen_again.pop(prompt_id, None)
            remember(self.state.prompts, prompt_id, self.state.time or "")
            yield from self.text_turn("user", text, prompt_id)

    def _read_answer(self, record_id: str, response: Record) -> Iterator[Turn]:
        """Read what the person chose in a dialog: an answer to a question, or to a plan."""
        kind = response.get("responseKind")
        if kind == "exit_plan_mode":
            summary = as_text(response.get("summary"))
            plan = as_text(response.get("planContent")) or summary
            yield from self.text_turn("assistant", plan, record_id, {"proposal": True})
            is_approved = response.get("approved") is True
            answer = "yes" if is_approved else dialogs.refusal(response.get("feedback"))
            fact = tools.plan_answer(summary, answer)
        elif kind == "ask_user":
            values = [str(value) for value in as_object(response.get("content")).values()]
            fact = dialogs.answer_fact(response.get("message"), ", ".join(values))
        else:
            fact = dialogs.answer_fact(response.get("question"), response.get("answer"))
        if fact.answer:
            yield from self.fact_turns(record_id, [fact])

    def _read_rewind(self, record_id: str) -> Iterator[Turn]:
        """Report the prompts that an earlier reading saw, and that `/rewind` has cut off since."""
        now = self.state.time or ""
        missing = self._prompts_not_seen_again
        # Prompts that are newer than this rewind are still to come in the file.
        undone_ids = [prompt_id for prompt_id, time in missing.items() if time <= now]
        for prompt_id in undone_ids:
            del missing[prompt_id]
        if undone_ids:
            undo = facts.Stopped(withdrawn_requests=len(undone_ids))
            yield from self.fact_turns(record_id, [undo])

    @cached_property
    def _prompts_not_seen_again(self) -> dict[str, str]:
        return dict(as_object((self.earlier_state or {}).get("prompts")))

    def _start_call(self, call: Record) -> None:
        call_id = as_id(call.get("toolCallId"))
        self.await_result(call_id, calls.expected_facts(call, self.state.cwd))
        # A subagent works on its parent's to-do list.
        calls.note_todo_changes(self.state, call)

    def _read_result(self, result: Record) -> Iterator[Turn]:
        call_id = as_id(result.get("toolCallId"))
        settled = calls.result_facts(self.state, result)
        for turn in self.fact_turns(call_id, settled, calls.parse_output(result).text):
            if result.get("isUserRequested"):
                turn.metadata["typed"] = True
            yield turn


def _is_by_person(message: Record) -> bool:
    # A skill, another agent or a schedule names itself as the source.
    return message.get("source") in (None, "user") and not message.get("isAutopilotContinuation")
