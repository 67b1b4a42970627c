"""Read Codex's transcripts, which it calls rollouts, in their legacy and paginated forms.

A rollout logs most things twice: as a `response_item`, which is what the model saw, and as an
`event_msg`, which is what the person saw. Either may be missing.
"""

import re
from collections.abc import Iterator

from pydantic import Field

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore.common.redaction import redact
from teamlore.common.scope_keys import key_for_remote
from teamlore.common.text import storable
from teamlore_cli.agents.codex import calls
from teamlore_cli.agents.codex.markup import MARKUP
from teamlore_cli.capture.transcripts import outcomes
from teamlore_cli.capture.transcripts.reader import LineReader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_branch,
    as_id,
    as_object,
    as_text,
    count_images,
    text_blocks,
)
from teamlore_cli.capture.transcripts.state import ReaderState, remember, text_key
from teamlore_cli.capture.transcripts.turns import Skip, Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

_BOOKKEEPING_TYPES = ("turn_context", "compacted", "world_state", "token_usage_record")
_RECORD_TYPES = ("session_meta", "response_item", "event_msg", *_BOOKKEEPING_TYPES)
# A message that starts with an unknown tag or a warning was probably written by Codex itself.
_UNKNOWN_INJECTION = re.compile(r"<[a-z_ ]+>|Warning: ")
_FORKED_FROM = re.compile(rb'"forked_from_id": ?"')
_MAX_PARENTS = 100


class CodexState(ReaderState):
    has_meta: bool = False
    has_prompt_events: bool = False
    # A prompt from a `response_item`. It becomes a turn only if no `event_msg` repeats it.
    unconfirmed_prompt: str = ""
    # Replies and calls that were seen once, each with the kind of record that held it.
    # Their second copy, the twin, is dropped.
    awaiting_twin: dict[str, str] = Field(default_factory=dict)
    # Maps the id of a call that polls a running command to the id of the call that started it.
    polls: dict[str, str] = Field(default_factory=dict)
    # Maps a running command's process id to the id of the call that started it.
    processes: dict[str, str] = Field(default_factory=dict)


class CodexReader(LineReader):
    state_type = CodexState
    markup = MARKUP
    # Codex records the branch only once, at the start.
    knows_current_branch = False
    state: CodexState

    @staticmethod
    def recognises(record: Record) -> bool:
        return record.get("type") in _RECORD_TYPES and isinstance(record.get("payload"), dict)

    @staticmethod
    def explain_lookalike(record: Record) -> str | None:
        if record.get("type") == "thread.started":
            return "it is the output of `codex exec --json`; use the rollout in ~/.codex/sessions"
        return None

    @staticmethod
    def is_fork(head: bytes) -> bool:
        # A fork has a second `session_meta` record, copied from its parent.
        return bool(_FORKED_FROM.search(head)) or head.count(b'"session_meta"') > 1

    def read(self, record: Record) -> Iterator[Turn]:
        kind = record.get("type")
        payload = as_object(record.get("payload"))
        self.note_time(record.get("timestamp"))
        if kind == "session_meta":
            self._read_meta(payload)
        elif self.state.is_subagent:
            return
        elif kind == "event_msg":
            yield from self._read_event(payload)
        elif kind == "response_item":
            yield from self._read_response_item(payload)
        elif kind == "turn_context" and not self.state.cwd:
            self.state.cwd = storable(as_text(payload.get("cwd"))) or None
        elif kind not in _BOOKKEEPING_TYPES:
            self.skipped[Skip.UNKNOWN_RECORD] += 1

    def _read_meta(self, meta: Record) -> None:
        state = self.state
        if state.has_meta:
            # Only the first `session_meta` describes this file. Later ones are copied from parents.
            self._add_parent(meta.get("id"))
            self._add_parent(meta.get("forked_from_id"))
            return

        self._add_parent(meta.get("forked_from_id"))
        git = as_object(meta.get("git"))
        state.has_meta = True
        state.session_id = as_id(meta.get("id")) or state.session_id
        state.is_subagent = "subagent" in as_object(meta.get("source"))
        state.cwd = storable(as_text(meta.get("cwd"))) or None
        state.remote = key_for_remote(storable(as_text(git.get("repository_url"))))
        state.branch = as_branch(git.get("branch"))
        state.commit = as_id(git.get("commit_hash")) or None

    def _add_parent(self, value: object) -> None:
        state = self.state
        parent_id = as_id(value)
        if not parent_id or parent_id == state.session_id:
            return
        parent = f"{state.agent}:{parent_id}"
        if parent not in state.parents and len(state.parents) < _MAX_PARENTS:
            state.parents = [*state.parents, parent]

    def _read_event(self, event: Record) -> Iterator[Turn]:
        if event.get("type") == "item_completed":
            # The paginated form wraps its events, and gives them names like `UserMessage`.
            event = as_object(event.get("item"))
        kind = event.get("type")
        content = event.get("content") or event.get("message") or event.get("text")
        call_id = as_id(event.get("call_id") or event.get("id"))

        if kind in ("user_message", "UserMessage"):
            self.state.has_prompt_events = True
            self.state.unconfirmed_prompt = ""
            if event.get("kind") in (None, "plain"):
                yield from self.text_turn("user", typed_text(text_blocks(content)))
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            yield from self._read_reply(content, event.get("phase"), source="event")
        elif kind in ("exec_command_end", "CommandExecution"):
            yield from self._read_command_end(call_id, event)
        elif kind in ("patch_apply_end", "FileChange"):
            yield from self._read_patch_end(call_id, event)
        elif kind == "turn_aborted" and event.get("reason") in (None, "interrupted"):
            yield from self.fact_turns(call_id="", facts=[facts.Stopped()])
        elif kind == "thread_rolled_back":
            count = event.get("num_turns")
            withdrawn = count if isinstance(count, int) and count > 0 else 1
            stopped = facts.Stopped(withdrawn_requests=withdrawn)
            yield from self.fact_turns(call_id="", facts=[stopped])

    def _read_command_end(self, call_id: str, event: Record) -> Iterator[Turn]:
        if event.get("status") == "declined":
            return
        expected = calls.shell_facts(event.get("command"), self.state.cwd)
        succeeded = calls.is_success(event.get("exit_code"))
        output = as_text(event.get("aggregated_output"))
        yield from self._end_call(call_id, expected, succeeded, output)

    def _read_patch_end(self, call_id: str, event: Record) -> Iterator[Turn]:
        if "success" in event:
            succeeded = event["success"] is True
        else:
            succeeded = event.get("status", "completed") == "completed"
        expected = calls.change_facts(event.get("changes"), self.state.cwd)
        yield from self._end_call(call_id, expected, succeeded, output="")

    def _read_response_item(self, item: Record) -> Iterator[Turn]:
        kind = as_text(item.get("type"))
        role = item.get("role")
        call_id = as_id(item.get("call_id"))

        if kind == "message" and role == "user":
            self._hold_prompt(item.get("content"))
        elif kind == "message" and role == "assistant":
            yield from self._read_reply(item.get("content"), item.get("phase"), source="response")
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            yield from self._confirm_prompt()
            self._start_call(call_id, item)
        elif kind.endswith("_call_output"):
            yield from self._read_output(call_id, item.get("output"))

    def _hold_prompt(self, content: object) -> None:
        """Keep a `response_item` prompt back, in case no `event_msg` reports it."""
        self.skipped[Skip.IMAGE] += count_images(content)
        text = typed_text(text_blocks(content))
        if text and not self.state.has_prompt_events and not _UNKNOWN_INJECTION.match(text):
            self.state.unconfirmed_prompt = redact(storable(text))

    def _confirm_prompt(self) -> Iterator[Turn]:
        """Report the held prompt, now that the model has acted on it and no event has come."""
        text = self.state.unconfirmed_prompt
        self.state.unconfirmed_prompt = ""
        yield from self.text_turn("user", text)

    def _read_reply(self, content: object, phase: object, source: str) -> Iterator[Turn]:
        yield from self._confirm_prompt()
        text = storable("".join(text_blocks(content))).strip()
        # The two copies of a reply can differ in white space.
        key = text_key("".join(text.split()))
        awaiting_twin = self.state.awaiting_twin
        if key in awaiting_twin and awaiting_twin[key] != source:
            del awaiting_twin[key]
            return
        remember(awaiting_twin, key, source)
        metadata = {"final": phase == "final_answer"} if phase else None
        yield from self.text_turn("assistant", text, metadata=metadata)

    def _start_call(self, call_id: str, call: Record) -> None:
        if call.get("name") != "write_stdin":
            self.await_result(call_id, calls.expected_facts(call, self.state.cwd))
            return
        # `write_stdin` polls a running command. Its `session_id` is the command's process id.
        process_id = str(calls.arguments_of(call).get("session_id"))
        if starting_call_id := self.state.processes.get(process_id):
            remember(self.state.polls, call_id, starting_call_id)

    def _read_output(self, call_id: str, result: object) -> Iterator[Turn]:
        # The output of a poll belongs to the call that started the command.
        call_id = self.state.polls.pop(call_id, call_id)
        if call_id not in self.state.calls:
            return
        output = calls.parse_output(result)
        if output.process_id:
            remember(self.state.processes, output.process_id, call_id)
            return
        expected = [] if output.was_refused else self.state.calls[call_id]
        yield from self._end_call(call_id, expected, output.succeeded, output.text)

    def _end_call(
        self, call_id: str, expected: list[Fact], succeeded: bool | None, output: str
    ) -> Iterator[Turn]:
        """Yield the turns of a finished call, unless its other record already did."""
        state = self.state
        state.calls.pop(call_id, None)
        if call_id and call_id in state.awaiting_twin:
            return
        remember(state.awaiting_twin, call_id, "call")
        for fact in expected:
            if isinstance(fact, facts.CommandRun):
                new_branch = outcomes.branch_switched_to(fact.command, output)
                state.branch = as_branch(new_branch) or state.branch
        settled = outcomes.settle(expected, succeeded, output)
        yield from self.fact_turns(call_id, settled, output)
