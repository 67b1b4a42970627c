"""Reduce Claude Code's tool calls and their results to facts."""

import re

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore_cli.agents.claude_code.state import ClaudeCodeState
from teamlore_cli.capture.transcripts import outcomes, tools
from teamlore_cli.capture.transcripts.records import Record, as_object, as_text
from teamlore_cli.capture.transcripts.state import remember
from teamlore_cli.capture.transcripts.typed_text import typed_text

_FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_SHELL_TOOLS = ("Bash", "PowerShell")
# How the result starts when a call was refused or interrupted.
_NEVER_RAN = re.compile(
    r"The user doesn't want|\[Request interrupted|<tool_use_error>|Permission (?:to|for) "
    r"|Claude requested permissions|This command requires approval"
)
_TASK_CREATED = re.compile(r"Task #(\w+) created")
_DIALOG_CHARS = 300
_REFUSED_QUESTION_CHARS = 120
_REFUSAL_REASON_CHARS = 600


def expected_facts(state: ClaudeCodeState, call_id: str, call: Record) -> list[Fact]:
    """Return the facts that will hold if the call succeeds, and note the tasks that it changes."""
    name = as_text(call.get("name"))
    arguments = as_object(call.get("input"))
    path = arguments.get("file_path") or arguments.get("notebook_path")

    if name in _FILE_TOOLS and as_text(path):
        return [tools.file_fact(path, state.cwd, "edited")]
    if name in _SHELL_TOOLS and as_text(arguments.get("command")):
        return [tools.command_fact(arguments["command"])]
    if name == "ExitPlanMode":
        # `_confirm` or `_refusal_facts` fills in the answer when the result comes.
        return [tools.plan_answer(as_text(arguments.get("plan")), answer="")]
    if name == "TodoWrite":
        return [tools.plan_fact(arguments.get("todos"), text_field="content")]
    if name == "TaskUpdate":
        return _update_task(state, arguments)
    if name == "TaskCreate":
        subject = tools.brief(arguments.get("subject"), tools.STEP_CHARS)
        remember(state.new_tasks, call_id, facts.PlanStep(text=subject))
    return []


def result_facts(
    state: ClaudeCodeState, call_id: str, output: str, details: Record, *, failed: bool
) -> list[Fact]:
    """Return the facts of a call that has ended. `details` is its record's `toolUseResult`."""
    expected = state.calls.pop(call_id, [])
    new_task = state.new_tasks.pop(call_id, None)
    if new_task and not failed:
        remember(state.tasks, _new_task_id(output, details), new_task)
        expected = [_open_tasks(state)]
    expected += _dialog_answers(details)

    if failed and _NEVER_RAN.match(output):
        return _refusal_facts(expected, output)

    created_file = details.get("type") == "create" or output.startswith("File created successfully")
    confirmed = [_confirm(fact, created_file=created_file) for fact in expected]
    if details.get("interrupted") or output.startswith("Command running in background"):
        return outcomes.settle(confirmed, succeeded=None, output=output)
    return outcomes.settle(confirmed, succeeded=not failed, output=output)


def _update_task(state: ClaudeCodeState, arguments: Record) -> list[Fact]:
    task = state.tasks.get(str(arguments.get("taskId")))
    if task is None:
        return []
    task.status = tools.step_status(arguments.get("status", task.status))
    task.text = tools.brief(arguments.get("subject"), tools.STEP_CHARS) or task.text
    return [_open_tasks(state)]


def _new_task_id(output: str, details: Record) -> str:
    task_id = as_object(details.get("task")).get("id")
    if not task_id:
        announcement = _TASK_CREATED.search(output)
        task_id = announcement[1] if announcement else None
    return str(task_id)


def _open_tasks(state: ClaudeCodeState) -> facts.PlanSet:
    steps = [task.model_copy() for task in state.tasks.values() if task.status != "completed"]
    return facts.PlanSet(steps=steps)


def _dialog_answers(details: Record) -> list[Fact]:
    return [
        facts.Answered(
            question=tools.brief(question, _DIALOG_CHARS),
            answer=tools.brief(answer, _DIALOG_CHARS),
        )
        for question, answer in as_object(details.get("answers")).items()
    ]


def _confirm(fact: Fact, *, created_file: bool) -> Fact:
    """Fill in what only the result tells: that a plan was accepted, or that a file is new."""
    if isinstance(fact, facts.Answered) and not fact.answer:
        return fact.model_copy(update={"answer": "yes"})
    if isinstance(fact, facts.FileChanged) and created_file:
        return fact.model_copy(update={"action": "created"})
    return fact


def _refusal_facts(expected: list[Fact], output: str) -> list[Fact]:
    """Return a fact for a refused call if it was a plan, or if the person typed a reason."""
    _, _, typed_reason = output.partition("the user said:")
    reason = tools.brief(typed_text([typed_reason]), _REFUSAL_REASON_CHARS)
    questions = [fact.question for fact in expected if isinstance(fact, facts.Answered)]
    question = questions[0] if questions else ""
    if not question and not reason:
        return []
    question = tools.brief(question, _REFUSED_QUESTION_CHARS) or "The agent asked to use a tool."
    return [facts.Answered(question=question, answer=f"no. {reason}".strip())]
