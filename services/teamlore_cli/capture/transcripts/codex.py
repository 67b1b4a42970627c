"""Codex's rollouts, in their legacy and paginated forms."""

import re
import shlex
from collections.abc import Iterator

from pydantic import Field

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore.common.redaction import redact
from teamlore.common.scope_keys import key_for_remote
from teamlore.common.text import storable
from teamlore.ids import digest
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.reader import (
    Reader,
    ReaderState,
    Turn,
    branch_name,
    name_for,
    remember,
)
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_text,
    count_images,
    parsed,
    text_blocks,
)
from teamlore_cli.capture.transcripts.typed_text import typed_text

_BOOKKEEPING = ("turn_context", "compacted", "world_state", "token_usage_record")
_SHELLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})", re.M)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})", re.M)
_REFUSED = re.compile(r"(?:exec command |patch )?(?:rejected|aborted) by user")
_CHANGE_ACTIONS: dict[str, facts.FileAction] = {"add": "created", "delete": "deleted"}
_UNKNOWN_INJECTION = re.compile(r"<[a-z_ ]+>|Warning: ")


class CodexState(ReaderState):
    has_meta: bool = False
    has_prompt_events: bool = False
    # A prompt seen only as the model saw it. It counts if the file turns out to have no events.
    unconfirmed_prompt: str = ""
    # Replies and calls are logged twice. These have been seen once, by the given kind of record.
    awaiting_twin: dict[str, str] = Field(default_factory=dict)
    # Calls that poll a running command, and the call that started each command.
    polls: dict[str, str] = Field(default_factory=dict)
    processes: dict[str, str] = Field(default_factory=dict)


class CodexReader(Reader):
    agent = "codex"
    state_type = CodexState
    state: CodexState

    @staticmethod
    def recognises(record: Record) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", *_BOOKKEEPING)
        return record.get("type") in kinds and isinstance(record.get("payload"), dict)

    def read(self, record: Record) -> Iterator[Turn]:
        kind, payload = record.get("type"), as_object(record.get("payload"))
        self.note_time(record)
        if kind == "session_meta":
            self._meta(payload)
        elif self.state.is_subagent:
            return
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "response_item":
            yield from self._response(payload)
        elif kind == "turn_context":
            self.state.cwd = self.state.cwd or storable(as_text(payload.get("cwd"))) or None
        elif kind not in _BOOKKEEPING:
            self.skipped["unknown_records"] += 1

    def _meta(self, payload: Record) -> None:
        state, git = self.state, as_object(payload.get("git"))
        # A fork replays its parent's, but the first one is the file's identity.
        for named in (state.has_meta and payload.get("id"), payload.get("forked_from_id")):
            parent = f"{self.agent}:{name_for(named)}"
            if name_for(named) not in ("", state.session_id) and parent not in state.parents:
                state.parents = [*state.parents, parent][:100]
        if state.has_meta:
            return
        state.has_meta = True
        state.session_id = name_for(payload.get("id")) or state.session_id
        state.is_subagent = "subagent" in as_object(payload.get("source"))
        state.cwd = storable(as_text(payload.get("cwd"))) or None
        state.remote = key_for_remote(storable(as_text(git.get("repository_url"))))
        state.branch = branch_name(git.get("branch"))
        state.commit = name_for(git.get("commit_hash")) or None

    def _event(self, payload: Record) -> Iterator[Turn]:
        kind = payload.get("type")
        if kind == "item_completed":
            payload = as_object(payload.get("item"))
            kind = payload.get("type")
        content = payload.get("content") or payload.get("message") or payload.get("text")
        call_id = name_for(payload.get("call_id") or payload.get("id"))
        if kind in ("user_message", "UserMessage"):
            self.state.has_prompt_events, self.state.unconfirmed_prompt = True, ""
            if payload.get("kind") in (None, "plain"):
                yield from self.said("user", typed_text(text_blocks(content)))
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            yield from self._reply(content, payload.get("phase"), "event")
        elif kind in ("exec_command_end", "CommandExecution"):
            code, output = payload.get("exit_code"), as_text(payload.get("aggregated_output"))
            if payload.get("status") != "declined":
                planned = self._shell_facts(payload.get("command"))
                succeeded = code == 0 if isinstance(code, int) else None
                yield from self._ended(call_id, planned, succeeded, output)
        elif kind == "turn_aborted" and payload.get("reason") in (None, "interrupted"):
            yield from self.report("", [facts.Stopped()])
        elif kind == "thread_rolled_back":
            count = payload.get("num_turns")
            withdrawn = count if isinstance(count, int) and count > 0 else 1
            yield from self.report("", [facts.Stopped(withdrawn_requests=withdrawn)])
        elif kind in ("patch_apply_end", "FileChange"):
            applied = payload.get("success", payload.get("status", "completed") == "completed")
            yield from self._ended(call_id, self._changes(payload), applied is True, "")

    def _response(self, payload: Record) -> Iterator[Turn]:
        kind, role = as_text(payload.get("type")), payload.get("role")
        call_id = name_for(payload.get("call_id"))
        if kind == "message" and role == "user":
            self.skipped["images"] += count_images(payload.get("content"))
            text = typed_text(text_blocks(payload.get("content")))
            if text and not self.state.has_prompt_events and not _UNKNOWN_INJECTION.match(text):
                self.state.unconfirmed_prompt = redact(storable(text))
        elif kind == "message" and role == "assistant":
            yield from self._reply(payload.get("content"), payload.get("phase"), "response")
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            yield from self._confirm_prompt()
            self.await_result(call_id, self._planned(call_id, payload))
        elif kind.endswith("_call_output"):
            yield from self._output(call_id, payload.get("output"))

    def _confirm_prompt(self) -> Iterator[Turn]:
        text, self.state.unconfirmed_prompt = self.state.unconfirmed_prompt, ""
        yield from self.said("user", text)

    def _reply(self, content: object, phase: object, source: str) -> Iterator[Turn]:
        yield from self._confirm_prompt()
        text = storable("".join(text_blocks(content))).strip()
        key, seen = digest("".join(text.split()))[:24], self.state.awaiting_twin
        if seen.get(key, source) != source:
            del seen[key]
            return
        remember(seen, key, source)
        known = {"final": phase == "final_answer"} if phase else {}
        yield from self.said("assistant", text, "", **known)

    def _planned(self, call_id: str, payload: Record) -> list[Fact]:
        name = payload.get("name", "local_shell")
        given = as_object(parsed(payload.get("arguments") or payload.get("action")))
        if name == "apply_patch":
            patch = as_text(payload.get("input") or given.get("input"))
            return tools.patch_facts(patch, self.state.cwd)
        if name == "update_plan":
            return [tools.plan_fact(given.get("plan"), "step")]
        if name == "write_stdin" and (
            origin := self.state.processes.get(str(given.get("session_id")))
        ):
            remember(self.state.polls, call_id, origin)
        return (
            self._shell_facts(given.get("command") or given.get("cmd")) if name in _SHELLS else []
        )

    def _shell_facts(self, command: object) -> list[Fact]:
        words = parsed(command)
        line = as_text(command)
        if isinstance(words, list) and words:
            wrapped = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
            line = as_text(words[2]) if wrapped else shlex.join(map(as_text, words))
        if "*** Begin Patch" in line and "apply_patch" in line:
            return tools.patch_facts(line, self.state.cwd)
        return [tools.command_fact(line)] if line.strip() else []

    def _changes(self, payload: Record) -> list[Fact]:
        return [
            tools.file_fact(
                as_object(change).get("move_path") or path,
                self.state.cwd,
                _CHANGE_ACTIONS.get(as_text(as_object(change).get("type")), "edited"),
            )
            for path, change in as_object(payload.get("changes")).items()
        ]

    def _output(self, call_id: str, result: object) -> Iterator[Turn]:
        call_id = self.state.polls.pop(call_id, call_id)
        if call_id not in self.state.calls:
            return
        wrapped = as_object(parsed(result))
        output = "\n".join(text_blocks(wrapped.get("output", wrapped.get("content", result))))
        header, marker, body = output.partition("\nOutput:\n")
        if running := _STILL_RUNNING.search(header):
            remember(self.state.processes, running[1], call_id)
            return
        code = as_object(wrapped.get("metadata")).get("exit_code")
        if stated := _EXIT_CODE.search(header):
            code = int(stated[1])
        planned = [] if _REFUSED.match(output) else self.state.calls[call_id]
        succeeded = code == 0 if isinstance(code, int) else None
        if output.startswith(("apply_patch verification failed", "failed ")):
            succeeded = False
        yield from self._ended(call_id, planned, succeeded, body if marker else output)

    def _ended(
        self, call_id: str, planned: list[Fact], succeeded: bool | None, output: str
    ) -> Iterator[Turn]:
        state = self.state
        state.calls.pop(call_id, None)
        if call_id and call_id in state.awaiting_twin:
            return
        remember(state.awaiting_twin, call_id, "call")
        for fact in planned:
            # Codex records the branch only once, at the start.
            if isinstance(fact, facts.CommandRun):
                switched = tools.branch_switched_to(fact.command, output)
                state.branch = branch_name(switched) or state.branch
        yield from self.report(call_id, tools.settle(planned, succeeded, output), output)
