"""Turn Gemini CLI's messages into turns. Both forms of its transcripts hold the same messages."""

from collections.abc import Iterator

from teamlore.common import facts
from teamlore_cli.agents.gemini_cli import calls, prompts, shell, subagents
from teamlore_cli.agents.gemini_cli.project import project_folder
from teamlore_cli.agents.gemini_cli.state import GeminiState
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.reader import Reader
from teamlore_cli.capture.transcripts.records import Record, as_id, as_object, as_objects, as_text
from teamlore_cli.capture.transcripts.state import remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn

# Messages of these types are what the person saw on the screen, and not part of the conversation.
_NOTICE_TYPES = ("info", "warning", "error")
_CANCELLED = "Request cancelled."
_BLOCKED_BY_HOOK = "Agent execution blocked: "
_SLASH_COMMAND_CHARS = 100


class MessageReader(Reader):
    state_type = GeminiState
    markup = prompts.MARKUP
    state: GeminiState

    def read_header(self, header: Record) -> None:
        state = self.state
        state.session_id = as_id(header.get("sessionId")) or state.session_id
        state.is_subagent = header.get("kind") == "subagent"
        if not state.cwd and not state.is_subagent:
            state.cwd = project_folder(self.path, as_text(header.get("projectHash")))

    def read_message(self, message: Record) -> Iterator[Turn]:
        """Yield what is new in a message: its text the first time, and each call once it ends."""
        message_id = as_id(message.get("id"))
        kind = message.get("type")
        has_content = isinstance(message.get("content"), str | list)
        if not message_id or not has_content or kind not in ("user", "gemini", *_NOTICE_TYPES):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
            return

        if not self.state.read_ids.get(message_id):
            self.state.may_roll_back = False
            self.note_time(message.get("timestamp"))
            if kind == "user":
                yield from self._read_user(message_id, message)
            elif kind == "gemini":
                yield from self._read_reply(message_id, message)
            else:
                yield from self._read_notice(message_id, prompts.text_of(message["content"]))
        for call in as_objects(message.get("toolCalls")):
            yield from self._read_call(call)
        remember(self.state.read_ids, message_id, bool(message["content"]))

    def rewind_to(self, message_id: str) -> Iterator[Turn]:
        """Report that this message and all later ones were taken out of the conversation."""
        state = self.state
        remaining = state.requests_before.get(message_id, state.request_count)
        withdrawn = state.request_count - remaining
        if withdrawn == 0:
            return
        state.request_count = remaining
        state.requests_before = {
            earlier_id: count
            for earlier_id, count in state.requests_before.items()
            if count < remaining
        }
        stopped = facts.Stopped(withdrawn_requests=withdrawn)
        yield from self.fact_turns(f"rewind:{message_id}", [stopped])

    def _read_user(self, message_id: str, message: Record) -> Iterator[Turn]:
        state = self.state
        text = prompts.text_of(message["content"])
        if not text:
            return
        if text.startswith("<session_context>\n") and state.read_ids:
            # The history is being replaced, as by `/restore`, and is written again from its start.
            state.is_copying = True
            return
        remember(state.requests_before, message_id, state.request_count)

        command_facts = shell.typed_command_facts(text)
        request = "" if command_facts else prompts.request_in(message, state)
        # A copy counts too, so that a rewind to it withdraws the right number of requests.
        if request:
            state.request_count += 1
        if state.is_copying:
            return

        yield from self._typed_command_turns(message_id, command_facts)
        if request:
            state.last_request = text_key(request)
            state.may_roll_back = True
            state.is_scripted = prompts.is_from_script(text)
            images = [part for part in as_objects(message["content"]) if "inlineData" in part]
            self.skipped[Skip.IMAGE] += len(images)
            yield from self._request_turns(message_id, request)

    def _request_turns(self, message_id: str, request: str) -> Iterator[Turn]:
        if request.startswith("/") and len(request.split()) == 1:
            command = facts.SlashCommand(name=tools.brief(request, _SLASH_COMMAND_CHARS))
            yield from self.fact_turns(message_id, [command])
        else:
            yield from self.text_turn("user", request, message_id)

    def _typed_command_turns(self, message_id: str, results: list[facts.Fact]) -> Iterator[Turn]:
        for turn in self.fact_turns(message_id, results):
            turn.metadata["typed"] = True
            yield turn

    def _read_reply(self, message_id: str, message: Record) -> Iterator[Turn]:
        # The model's own reply is a string. A list is a copy, or a placeholder for a lost reply.
        if not isinstance(message["content"], str):
            return
        self.state.is_copying = False
        metadata = {"final": not message.get("toolCalls")}
        yield from self.text_turn("assistant", message["content"], message_id, metadata)

    def _read_notice(self, message_id: str, text: str) -> Iterator[Turn]:
        # The person pressed Esc, or refused a tool call.
        if text == _CANCELLED:
            self.state.may_roll_back = True
            yield from self.fact_turns(message_id, [facts.Stopped()])
        elif text.startswith(_BLOCKED_BY_HOOK):
            self.state.hook_feedback = text_key(text.removeprefix(_BLOCKED_BY_HOOK).strip())

    def _read_call(self, call: Record) -> Iterator[Turn]:
        state = self.state
        call_id = as_id(call.get("id"))
        if call.get("name") == "exit_plan_mode":
            yield from self._read_proposal(f"plan:{call_id}")
        if call_id in state.read_ids or call.get("status") in calls.UNFINISHED:
            return
        if not call_id or call.get("status") not in calls.FINISHED:
            self.skipped[Skip.UNKNOWN_RECORD] += 1
            return
        remember(state.read_ids, call_id, True)

        if agent_id := as_id(call.get("agentId")):
            yield from self._read_subagent(agent_id)
        self.note_time(call.get("timestamp"))
        call_facts, output = calls.call_facts(state, call)
        arguments = as_object(call.get("args"))
        workdir = arguments.get("dir_path") or arguments.get("directory")
        yield from self.fact_turns(call_id, call_facts, output, workdir)

    def _read_subagent(self, agent_id: str) -> Iterator[Turn]:
        for call in subagents.edits_and_commands(self.path, self.state.session_id, agent_id):
            yield from self._read_call(call)

    def _read_proposal(self, turn_id: str) -> Iterator[Turn]:
        """Yield the plan as soon as it is put to the person, who may never answer."""
        if turn_id not in self.state.read_ids:
            remember(self.state.read_ids, turn_id, True)
            yield from self.text_turn("assistant", self.state.plan, turn_id, {"proposal": True})
