"""Reduce Gemini CLI's finished tool calls to facts."""

from teamlore.common.facts import Fact
from teamlore.common.line_digests import Written
from teamlore.common.redaction import redact
from teamlore.common.text import storable
from teamlore_cli.agents.gemini_cli import shell
from teamlore_cli.agents.gemini_cli.state import GeminiState
from teamlore_cli.capture.transcripts import added_lines, dialogs, outcomes, tools
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_object,
    as_objects,
    as_text,
    parse_embedded_json,
)

# "success" means only that the tool ran: a command that fails has it too.
FINISHED = ("success", "error", "cancelled")
UNFINISHED = ("validating", "scheduled", "awaiting_approval", "executing")

SHELL_TOOL = "run_shell_command"
FILE_TOOLS = ("write_file", "replace")

# Where Gemini CLI keeps its plans and its own memory.
_OWN_FOLDER = "/.gemini/tmp/"


def call_facts(state: GeminiState, call: Record) -> tuple[list[Fact], str]:
    """Return the facts of a finished call, and the output if it ran a command."""
    name = call.get("name")
    arguments = as_object(call.get("args"))
    # A call that was refused, or that could not start, has an `error` and no `output`.
    result = _response(call).get("output")
    if not isinstance(result, str):
        return [], ""

    if name == SHELL_TOOL and as_text(arguments.get("command")):
        succeeded, output = shell.split_result(result)
        command = tools.command_fact(arguments["command"])
        return outcomes.settle([command], succeeded, output), output
    if call.get("status") != "success":
        return [], ""
    return _other_facts(state, call, result), ""


def _response(call: Record) -> Record:
    for part in as_objects(call.get("result")):
        if "functionResponse" in part:
            return as_object(as_object(part["functionResponse"]).get("response"))
    return {}


def _other_facts(state: GeminiState, call: Record, result: str) -> list[Fact]:
    name = as_text(call.get("name"))
    arguments = as_object(call.get("args"))
    display = as_object(call.get("resultDisplay"))

    if name in FILE_TOOLS:
        return _file_facts(state, arguments, display, result)
    if name == "write_todos":
        return [tools.plan_fact(arguments.get("todos"), text_field="description")]
    if name.startswith("tracker_") and "todos" in display:
        # These tools change one task, and display the whole list.
        return [tools.plan_fact(display["todos"], text_field="description")]
    if name == "exit_plan_mode":
        return _plan_answer(state.plan or as_text(arguments.get("plan_filename")), result)
    if name == "ask_user":
        return _dialog_answers(arguments, result)
    return []


def _file_facts(state: GeminiState, arguments: Record, display: Record, result: str) -> list[Fact]:
    path = as_text(arguments.get("file_path"))
    # In plan mode the argument is a bare name, and only the result says where the file went.
    full_path = as_text(display.get("filePath")) or path
    if _OWN_FOLDER in full_path:
        if "/plans/" in full_path:
            state.plan = redact(storable(as_text(display.get("newContent"))))
        return []
    if not path:
        return []
    is_new = result.startswith(("Successfully created", "Created new file"))
    written = _written_by(arguments, display, is_new=is_new)
    return [tools.file_fact(path, state.cwd, "created" if is_new else "edited", written)]


def _written_by(arguments: Record, display: Record, *, is_new: bool) -> Written | None:
    diff = as_text(display.get("fileDiff"))
    if "\n@@ " in diff:
        return added_lines.of_diff(diff)
    if isinstance(display.get("originalContent"), str) and "newContent" in display:
        return added_lines.of_replacement(display["originalContent"], display["newContent"])
    if "content" in arguments:
        return added_lines.of_whole_file(arguments["content"], is_new=is_new)
    return added_lines.of_replacement(arguments.get("old_string"), arguments.get("new_string"))


def _plan_answer(plan: str, result: str) -> list[Fact]:
    if result.startswith("Plan approved. Switching to YOLO mode"):
        # With `-p` there is nobody to ask, and Gemini CLI approves the plan itself.
        return []
    if result.startswith("Plan approved"):
        return [tools.plan_answer(plan, "yes")]
    if result.startswith("Plan rejected"):
        verdict, _, _ = result.rpartition("\n\nThe plan is stored at")
        _, _, feedback = verdict.partition("User feedback:")
        return [tools.plan_answer(plan, dialogs.refusal(feedback))]
    return []


def _dialog_answers(arguments: Record, result: str) -> list[Fact]:
    # The answers are keyed by the question's position.
    answers = as_object(as_object(parse_embedded_json(result)).get("answers"))
    answered: list[Fact] = []
    for position, entry in enumerate(as_objects(arguments.get("questions"))):
        if answer := answers.get(str(position)):
            answered.append(dialogs.answer_fact(entry.get("question"), answer))
    return answered
