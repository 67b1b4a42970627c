"""Make turns of the commands, edits and plans in a rollout. Each is stored once.

A call is logged with its output, or as an event, or both. If a script made the call, the event has
an id of its own. So an event that comes while a script runs is taken to be that script's.
"""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore_cli.agents.codex import calls, scripts
from teamlore_cli.agents.codex.calls import CallOutput
from teamlore_cli.agents.codex.rollout import Entry
from teamlore_cli.agents.codex.state import CodexState, Script, ScriptCall
from teamlore_cli.capture.transcripts import outcomes, tools
from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.reader import Reader
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_branch,
    as_id,
    as_text,
    text_blocks,
)
from teamlore_cli.capture.transcripts.state import remember, text_key
from teamlore_cli.capture.transcripts.turns import Turn


class CallReader(Reader):
    state: CodexState

    def read(self, entry: Entry) -> Iterator[Turn]:
        fields = entry.fields
        call_id = as_id(fields.get("call_id") or fields.get("id"))
        if entry.is_call:
            self._start_call(call_id, fields)
        elif entry.is_output:
            yield from self._read_output(call_id, fields.get("output"))
        elif entry.kind in ("exec_command_end", "CommandExecution"):
            yield from self._read_command_event(call_id, fields)
        elif entry.kind in ("patch_apply_end", "FileChange"):
            yield from self._read_patch_event(call_id, fields)
        elif entry.role == "user":
            yield from self._read_typed_command_message(fields)

    def _start_call(self, call_id: str, call: Record) -> None:
        state = self.state
        state.taken_from_script = []
        # A `local_shell_call` is the only kind of call without a name.
        tool = as_text(call.get("name", "local_shell"))
        arguments = calls.arguments_of(call)
        if tool == "exec":
            script_calls = scripts.calls_in(as_text(arguments.get("input")), call_id)
            remember(state.scripts, call_id, Script(calls=script_calls))
        elif tool == "wait":
            self._start_poll(call_id, state.cells.get(str(arguments.get("cell_id"))))
        elif tool == calls.POLL_TOOL:
            self._start_poll(call_id, state.processes.get(str(arguments.get("session_id"))))
        else:
            self.await_result(call_id, calls.expected_facts(tool, arguments))
            self._note_workdir(call_id, calls.workdir_in(arguments))

    def _note_workdir(self, call_id: str, workdir: str) -> None:
        if workdir:
            remember(self.state.workdirs, call_id, workdir)

    def _start_poll(self, call_id: str, starting_call_id: str | None) -> None:
        if starting_call_id:
            remember(self.state.polls, call_id, starting_call_id)

    def _read_output(self, call_id: str, result: object) -> Iterator[Turn]:
        # The output of a poll belongs to the call that started the command or the script.
        call_id = self.state.polls.pop(call_id, call_id)
        if call_id in self.state.scripts:
            yield from self._read_script_output(call_id, scripts.parse_output(result))
        elif call_id in self.state.calls:
            yield from self._take_output(call_id, calls.parse_output(result))

    def _take_output(self, call_id: str, output: CallOutput) -> Iterator[Turn]:
        if output.process_id:
            remember(self.state.processes, output.process_id, call_id)
            return
        expected = [] if output.was_refused else self.state.calls.get(call_id, [])
        yield from self._end_call(call_id, expected, output)

    def _read_script_output(self, script_id: str, output: scripts.ScriptOutput) -> Iterator[Turn]:
        script = self.state.scripts[script_id]
        count = scripts.count_ended(script.calls, output)
        ended = script.calls[:count]
        if output.cell_id:
            script.calls = script.calls[count:]
            remember(self.state.cells, output.cell_id, script_id)
        else:
            del self.state.scripts[script_id]

        for call, call_output in zip(ended, scripts.outputs_of(ended, output.printed), strict=True):
            if call.tool == calls.POLL_TOOL:
                yield from self._end_script_poll(call, call_output)
            else:
                yield from self._end_script_call(script, call, call_output)

    def _end_script_call(
        self, script: Script, call: ScriptCall, output: CallOutput
    ) -> Iterator[Turn]:
        if self.state.has_command_events and output.succeeded is None:
            # It never ran, or it is still running and its event will come.
            return
        unreported = [fact for fact in call.facts if fact.type not in script.reported]
        self.await_result(call.id, unreported)
        self._note_workdir(call.id, call.workdir)
        yield from self._take_from_script(call.id, output)

    def _end_script_poll(self, poll: ScriptCall, output: CallOutput) -> Iterator[Turn]:
        processes = self.state.processes
        if not processes or output.succeeded is None:
            return
        # A poll such as `{session_id: run.session_id}` is about the latest process.
        process_id = poll.process_id or list(processes)[-1]
        if starting_call_id := processes.pop(process_id, None):
            yield from self._take_from_script(starting_call_id, output)

    def _take_from_script(self, call_id: str, output: CallOutput) -> Iterator[Turn]:
        if output.succeeded is not None:
            expected = self.state.calls.get(call_id, [])
            self.state.taken_from_script += [self._subject_of(fact) for fact in expected]
        yield from self._take_output(call_id, output)

    def _read_command_event(self, call_id: str, event: Record) -> Iterator[Turn]:
        expected = calls.shell_facts(event.get("command"))
        succeeded = calls.is_success(event.get("exit_code"))
        output = CallOutput(as_text(event.get("aggregated_output")), succeeded)
        self._note_workdir(call_id, calls.workdir_in(event))
        if event.get("source") == "user_shell":
            yield from self._end_typed_command(call_id, expected, output, source="event")
            return

        self.state.has_command_events = True
        # A script's poll must not report the command again.
        if starting_call_id := self.state.processes.pop(as_text(event.get("process_id")), None):
            self.state.calls.pop(starting_call_id, None)
        expected = self._leave_to_events("command", expected)
        if event.get("status") != "declined":
            yield from self._end_call(call_id, expected, output)

    def _read_patch_event(self, call_id: str, event: Record) -> Iterator[Turn]:
        if "success" in event:
            succeeded = event["success"] is True
        else:
            succeeded = event.get("status", "completed") == "completed"
        expected = self._leave_to_events("file", calls.change_facts(event.get("changes")))
        yield from self._end_call(call_id, expected, CallOutput(succeeded=succeeded))

    def _leave_to_events(self, fact_type: str, expected: list[Fact]) -> list[Fact]:
        """Stop running scripts from giving this type of fact. Return the event's new facts."""
        for script in self.state.scripts.values():
            if fact_type not in script.reported:
                script.reported.append(fact_type)
        taken = self.state.taken_from_script
        return [fact for fact in expected if self._subject_of(fact) not in taken]

    def _read_typed_command_message(self, message: Record) -> Iterator[Turn]:
        """Read what the model is told when the person runs a command with `!`."""
        for text in text_blocks(message.get("content")):
            if text.lstrip().startswith("<user_shell_command>"):
                expected = calls.shell_facts(text_in_tag(text, "command"))
                output = calls.parse_output(text_in_tag(text, "result"))
                yield from self._end_typed_command("", expected, output, source="response")

    def _end_typed_command(
        self, call_id: str, expected: list[Fact], output: CallOutput, source: str
    ) -> Iterator[Turn]:
        if not expected or self.state.is_twin(text_key(str(expected[0])), source):
            return
        for turn in self._end_call(call_id, expected, output):
            turn.metadata["typed"] = True
            yield turn

    def _end_call(self, call_id: str, expected: list[Fact], output: CallOutput) -> Iterator[Turn]:
        """Yield the turns of a finished call, unless its other record already did."""
        state = self.state
        state.calls.pop(call_id, None)
        workdir = state.workdirs.pop(call_id, "")
        if not expected or (call_id and call_id in state.awaiting_twin):
            return
        remember(state.awaiting_twin, call_id, "call")
        for fact in expected:
            if isinstance(fact, facts.CommandRun):
                new_branch = outcomes.branch_switched_to(fact.command, output.text)
                state.branch = as_branch(new_branch) or state.branch
        located = [self._with_path_from_cwd(fact, workdir) for fact in expected]
        settled = outcomes.settle(located, output.succeeded, output.text)
        yield from self.fact_turns(call_id, settled, output.text, workdir)

    def _subject_of(self, fact: Fact) -> str:
        """Return a text that is the same whether a script or an event gives the fact."""
        return str(self._with_path_from_cwd(fact))

    def _with_path_from_cwd(self, fact: Fact, workdir: str = "") -> Fact:
        """Make a file's path relative to where the conversation began, and not to where it is."""
        if not isinstance(fact, facts.FileChanged):
            return fact
        path = fact.path
        # Both `/srv` and `C:/srv` have an anchor as Windows paths.
        if self.state.folder and not PureWindowsPath(path).anchor:
            path = f"{self.folder_of(workdir)}/{path}"
        return tools.file_fact(path, self.state.cwd, fact.action, fact.written)
