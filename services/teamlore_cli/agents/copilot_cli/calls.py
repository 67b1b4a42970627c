"""Reduce Copilot's tool calls and their results to facts."""

import re
from typing import NamedTuple

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore.common.text import storable
from teamlore_cli.agents.copilot_cli import todos
from teamlore_cli.agents.copilot_cli.state import CopilotState
from teamlore_cli.capture.transcripts import added_lines, outcomes, tools
from teamlore_cli.capture.transcripts.records import Record, as_branch, as_id, as_object, as_text
from teamlore_cli.capture.transcripts.state import remember

_FILE_TOOLS: dict[str, facts.FileAction] = {"create": "created", "edit": "edited"}
_SHELL_TOOLS = ("bash", "powershell", "local_shell")
# Where Copilot keeps a session's plan and scratch files.
_SESSION_FILE = re.compile(r"/session-state/[0-9a-f-]{36}/")
# A shell's output ends with a line such as `<shellId: 1 completed with exit code 2>`.
_STATUS_LINE = re.compile(r"<(?:shellId|command|exited)\b.*>")
_HOOK_CONTEXT = re.compile(r'\n\nTool "\w+" \w+\. Additional guidance from postToolUse hooks:')
_SHELL_ID = re.compile(r"shellId: ([\w.-]+)")
_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})")


class CallOutput(NamedTuple):
    text: str
    # None unless a command has ended.
    succeeded: bool | None
    shell_id: str


def expected_facts(call: Record, folder: str | None) -> list[Fact]:
    """Return the facts that will hold if the call succeeds."""
    name = as_text(call.get("toolName"))
    arguments = as_object(call.get("arguments"))
    path = as_text(arguments.get("path"))
    command = as_text(arguments.get("command"))

    if name in _FILE_TOOLS and path:
        new_text = arguments.get("file_text") or arguments.get("new_str")
        written = added_lines.of_replacement(arguments.get("old_str"), new_text)
        return _outside_session_folder([tools.file_fact(path, folder, _FILE_TOOLS[name], written)])
    if name == "apply_patch":
        # It is a free-form tool, unless the model's API has none.
        patch = as_text(arguments.get("input") or call.get("arguments"))
        return _outside_session_folder(tools.patch_facts(patch, folder))
    if name in _SHELL_TOOLS and command:
        return [tools.command_fact(command)]
    return []


def note_todo_changes(state: CopilotState, call: Record) -> None:
    statements = storable(as_text(as_object(call.get("arguments")).get("query")))
    if call.get("toolName") != "sql" or "todos" not in statements.lower():
        return
    # Calls that start together run one after another.
    pending = list(state.todos_after_call.values())
    latest = pending[-1] if pending else state.todos
    changed = todos.after_statements(latest, statements)
    if changed != latest:
        remember(state.todos_after_call, as_id(call.get("toolCallId")), changed)


def parse_output(result: Record) -> CallOutput:
    content = as_object(result.get("result")).get("content")
    text = as_text(content or as_object(result.get("error")).get("message"))
    text, *_added_by_hooks = _HOOK_CONTEXT.split(text)
    before, _, last_line = text.rstrip().rpartition("\n")
    status_line = ""
    if _STATUS_LINE.fullmatch(last_line):
        text = before
        status_line = last_line

    exit_code = as_object(result.get("shellExecution")).get("exitCode")
    if stated_code := _EXIT_CODE.search(status_line):
        exit_code = int(stated_code[1])
    shell_id = _SHELL_ID.search(status_line)
    return CallOutput(
        text=text,
        succeeded=None if exit_code is None else exit_code == 0,
        shell_id=shell_id[1] if shell_id else "",
    )


def result_facts(state: CopilotState, result: Record) -> list[Fact]:
    """Return the facts of a call that has ended."""
    call_id = as_id(result.get("toolCallId"))
    expected = state.calls.pop(call_id, [])
    changed_todos = state.todos_after_call.pop(call_id, None)
    # A command that the person typed fails as a call if its exit code is not 0.
    if result.get("success") is not True and "shellExecution" not in result:
        return []
    if changed_todos is not None:
        state.todos = changed_todos
        return [todos.plan_fact(changed_todos)]

    diff = as_text(as_object(result.get("result")).get("detailedContent"))
    if len(expected) == 1 and "\n@@ " in diff:
        # It has whole lines, where an edit's arguments may have parts of them.
        expected = added_lines.attach(expected, added_lines.of_diff(diff))

    output = parse_output(result)
    if output.succeeded is None:
        # It is no command, or a command that goes on in the background.
        for fact in expected:
            if isinstance(fact, facts.CommandRun):
                remember(state.running, output.shell_id, fact)
        return expected
    if not expected and output.shell_id in state.running:
        # This call reads the end of a command that an earlier one started.
        expected = [state.running.pop(output.shell_id)]
    for fact in expected:
        if isinstance(fact, facts.CommandRun):
            new_branch = outcomes.branch_switched_to(fact.command, output.text)
            state.branch = as_branch(new_branch) or state.branch
    return outcomes.settle(expected, output.succeeded, output.text)


def _outside_session_folder(changes: list[Fact]) -> list[Fact]:
    return [change for change in changes if not _SESSION_FILE.search(str(change))]
