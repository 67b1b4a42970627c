"""Reduce OpenCode's tool calls to facts. A call and its result are one part of a message."""

import re

from teamlore.common import facts, injection
from teamlore.common.facts import Fact
from teamlore.common.line_digests import Written
from teamlore_cli.capture.transcripts import added_lines, dialogs, outcomes, tools
from teamlore_cli.capture.transcripts.records import Record, as_object, as_objects, as_text

_FILE_TOOLS = ("write", "edit", "multiedit")
_PLAN_FILE = re.compile(r"opencode[/\\]plans[/\\][^/\\]+\.md$")
_REFUSED = "The user rejected permission"
_BEFORE_REASON = "with the following feedback:"
_DISMISSED = "The user dismissed this question"


def call_facts(call: Record, cwd: str | None, plan: str) -> list[Fact]:
    """Return the facts of a call that has ended. `plan` is the last one that was proposed."""
    result = as_object(call.get("state"))
    if result.get("status") == "completed":
        return _completed_facts(as_text(call.get("tool")), result, cwd, plan)

    error = as_text(result.get("error"))
    if error.startswith(_REFUSED):
        _, _, reason = error.partition(_BEFORE_REASON)
        return dialogs.refused_call_facts(reason)
    if call.get("tool") == "plan_exit" and error.startswith(_DISMISSED):
        return [tools.plan_answer(plan, "no")]
    return []


def written_plan(call: Record) -> str:
    """Return the plan that this call wrote to a plan file, or "" for any other call."""
    arguments = as_object(as_object(call.get("state")).get("input"))
    if not _PLAN_FILE.search(as_text(arguments.get("filePath"))):
        return ""
    return as_text(arguments.get("content"))


def _completed_facts(tool: str, result: Record, cwd: str | None, plan: str) -> list[Fact]:
    arguments = as_object(result.get("input"))
    details = as_object(result.get("metadata"))
    path = as_text(arguments.get("filePath"))

    if tool in _FILE_TOOLS and path and not _PLAN_FILE.search(path):
        action: facts.FileAction = "created" if details.get("exists") is False else "edited"
        return [tools.file_fact(path, cwd, action, _written_by(arguments, details))]
    if tool == "apply_patch":
        return tools.patch_facts(as_text(arguments.get("patchText")), cwd)
    if tool == "bash":
        return _command_facts(as_text(arguments.get("command")), result)
    if tool == "todowrite":
        return [tools.plan_fact(arguments.get("todos"), text_field="content")]
    if tool == "question":
        return _answer_facts(as_objects(arguments.get("questions")), details.get("answers", []))
    if tool == "plan_exit":
        return [tools.plan_answer(plan, "yes")]
    return []


def _written_by(arguments: Record, details: Record) -> Written | None:
    diff = as_text(details.get("diff"))
    if "\n@@ " in diff:
        return added_lines.of_diff(diff)
    if "content" in arguments:
        is_new = details.get("exists") is False
        return added_lines.of_whole_file(arguments["content"], is_new=is_new)
    edits = as_objects(arguments.get("edits")) or [arguments]
    return added_lines.of_replacements(
        (edit.get("oldString"), edit.get("newString")) for edit in edits
    )


def _command_facts(command: str, result: Record) -> list[Fact]:
    # There is no exit code if the command was stopped, or if the person ran it with `!`.
    exit_code = as_object(result.get("metadata")).get("exit")
    succeeded = None if exit_code is None else exit_code == 0
    output = as_text(result.get("output")).removeprefix("(no output)")
    # The plugin adds a known failure's fix after the output.
    output, _, _ = output.partition(f"\n\n<{injection.TAG}>\n")
    return outcomes.settle([tools.command_fact(command)], succeeded, output)


def _answer_facts(questions: list[Record], answers: list[list[str]]) -> list[Fact]:
    return [
        dialogs.answer_fact(question.get("question"), ", ".join(choices))
        for question, choices in zip(questions, answers, strict=False)
        if choices
    ]
