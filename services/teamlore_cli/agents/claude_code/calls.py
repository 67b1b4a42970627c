"""Reduce Claude Code's tool calls and their results to facts."""

import re

from teamlore.common import facts
from teamlore.common.facts import Fact
from teamlore_cli.agents.claude_code import edits
from teamlore_cli.agents.claude_code.state import ClaudeCodeState, DismissedPlan
from teamlore_cli.capture.transcripts import dialogs, outcomes, tools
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
REFUSED_BY_PERSON = "The user doesn't want"
# Where Claude Code keeps its plans and its own memory, as in `/home/me/.claude/plans/a.md`.
_OWN_FILE = re.compile(r"/\.claude[\w.-]*/(?:plans|projects)/")
_TASK_CREATED = re.compile(r"Task #(\w+) created")
_REFUSED_QUESTION_CHARS = 120


def expected_facts(state: ClaudeCodeState, call_id: str, call: Record) -> list[Fact]:
    """Return the facts that will hold if the call succeeds, and note the tasks that it changes."""
    name = as_text(call.get("name"))
    arguments = as_object(call.get("input"))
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
    return work_facts(state, call)


def work_facts(state: ClaudeCodeState, call: Record) -> list[Fact]:
    """Return the expected facts of a call that edits a file or runs a command."""
    name = as_text(call.get("name"))
    arguments = as_object(call.get("input"))
    path = arguments.get("file_path") or arguments.get("notebook_path")

    if name in _FILE_TOOLS and as_text(path):
        change = tools.file_fact(path, state.cwd, "edited", edits.expected_lines(name, arguments))
        return [] if _OWN_FILE.search(change.path) else [change]
    if name in _SHELL_TOOLS and as_text(arguments.get("command")):
        return [tools.command_fact(arguments["command"])]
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
        return _refusal_facts(state, call_id, expected, output)

    created_file = details.get("type") == "create" or output.startswith("File created successfully")
    confirmed = [_confirm(fact, created_file=created_file) for fact in expected]
    confirmed = edits.with_reported_lines(confirmed, details)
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
    answers = as_object(details.get("answers"))
    return [dialogs.answer_fact(question, answer) for question, answer in answers.items()]


def _confirm(fact: Fact, *, created_file: bool) -> Fact:
    """Fill in what only the result tells: that a plan was accepted, or that a file is new."""
    if isinstance(fact, facts.Answered) and not fact.answer:
        return fact.model_copy(update={"answer": "yes"})
    if isinstance(fact, facts.FileChanged) and created_file:
        written = fact.written and fact.written.model_copy(update={"may_repeat": False})
        return fact.model_copy(update={"action": "created", "written": written})
    return fact


def _refusal_facts(
    state: ClaudeCodeState, call_id: str, expected: list[Fact], output: str
) -> list[Fact]:
    """Return a fact for a call that never ran, if the person refused it and typed a reason."""
    if not output.startswith(REFUSED_BY_PERSON):
        return []
    _, _, typed_reason = output.partition("the user said:")
    reason = typed_text([typed_reason])
    questions = [fact.question for fact in expected if isinstance(fact, facts.Answered)]
    if not questions:
        return dialogs.refused_call_facts(reason)
    if reason:
        return [refusal(questions[0], reason)]
    # Accepting a plan with "clear context" is logged like this too.
    state.dismissed_plan = DismissedPlan(call_id=call_id, question=questions[0])
    return []


def refusal(question: str, reason: str = "") -> facts.Answered:
    short_question = tools.brief(question, _REFUSED_QUESTION_CHARS)
    return facts.Answered(question=short_question, answer=dialogs.refusal(reason))
