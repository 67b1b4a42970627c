"""Apply facts from tool calls to a handoff: changed files, checks, commits and the to-do list."""

import re
from collections.abc import Sequence

from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.common import facts
from teamlore.common.cited_files import DELETED, OBJECT_ID
from teamlore.common.json_types import JsonObject
from teamlore.common.shell import CheckCall, checks_in
from teamlore.common.text import one_line

_MAX_FILES = 200
_MAX_CHECKS = 12
_MAX_COMMITS = 8
_MAX_STEPS = 40

_MACHINE_CHARS = 60
_PATH_CHARS = 300
_COMMIT_CHARS = 200
_PULL_REQUEST_CHARS = 300
_STEP_CHARS = 240
_CHECK_CHARS = 200
_MAX_COMMAND_CHARS = 1_000

# Matches "git add . && git commit -m wip", but not "git commit | tail", which hides a failure.
_UNPIPED_COMMIT = re.compile(r"\bgit (?:-C \S+ )?commit\b[^|]*$")
_OBJECT_ID = re.compile(OBJECT_ID)


def note_commit(handoff: Handoff, commit: object) -> None:
    """Record the checkout's commit, if the value from free-form metadata is a valid id."""
    if isinstance(commit, str) and _OBJECT_ID.fullmatch(commit):
        handoff.commit = commit


def note_checkout(handoff: Handoff, details: JsonObject) -> None:
    """Record what a hook saw in the checkout once this turn was over."""
    machine = details.get("machine")
    if isinstance(machine, str):
        handoff.machine = one_line(machine, _MACHINE_CHARS) or None
    pairs = details.get("blobs")
    if isinstance(pairs, list):
        _note_blobs(handoff, pairs)


def _note_blobs(handoff: Handoff, pairs: list[object]) -> None:
    """Record what the changed files hold, given pairs of a path and a blob id."""
    blobs = {}
    for pair in pairs:
        match pair:
            case [path, blob]:
                blobs[str(path)] = str(blob)

    for file in handoff.files:
        blob = blobs.get(file.path, "")
        if _OBJECT_ID.fullmatch(blob):
            file.blob = blob
        elif blob == DELETED:
            _note_file(handoff, facts.FileChanged(path=file.path, action="deleted"), file.seq)


def apply_fact(handoff: Handoff, fact: facts.Fact, seq: int) -> None:
    """Record a fact about files, commands, commits or the to-do list. Ignore any other fact."""
    match fact:
        case facts.FileChanged():
            _note_file(handoff, fact, seq)
        case facts.CommandRun():
            _note_command(handoff, fact, seq)
        case facts.Committed():
            _note_new_commit(handoff, fact, seq)
        case facts.PullRequestOpened():
            text = one_line(f"{fact.url} {fact.title}", _PULL_REQUEST_CHARS)
            handoff.pull_request = Note(text=text, seq=seq)
        case facts.PlanSet():
            _note_plan(handoff, fact, seq)


def _note_file(handoff: Handoff, fact: facts.FileChanged, seq: int) -> None:
    path = one_line(fact.path, _PATH_CHARS)
    was_created = any(file.path == path and file.action == "created" for file in handoff.files)
    files = [file for file in handoff.files if file.path != path]
    # A file that this session created stays "created" when edited, and is dropped when deleted.
    if not was_created:
        files.append(FileChange(path=path, action=fact.action, seq=seq))
    elif fact.action != "deleted":
        files.append(FileChange(path=path, action="created", seq=seq))
    handoff.files = files[-_MAX_FILES:]


def _note_new_commit(handoff: Handoff, fact: facts.Committed, seq: int) -> None:
    text = one_line(f"{fact.hash} {fact.subject}", _COMMIT_CHARS)
    handoff.commits.append(Note(text=text, seq=seq))
    handoff.commits = handoff.commits[-_MAX_COMMITS:]
    handoff.committed_seq = seq
    note_commit(handoff, fact.hash)


def _note_plan(handoff: Handoff, fact: facts.PlanSet, seq: int) -> None:
    open_steps = [step for step in fact.steps if step.status != "completed"]
    completed_steps = [step for step in fact.steps if step.status == "completed"]
    # Completed steps go last, so that they are the ones cut from a long list.
    steps = open_steps + completed_steps
    handoff.plan = [
        facts.PlanStep(text=one_line(step.text, _STEP_CHARS), status=step.status)
        for step in steps[:_MAX_STEPS]
    ]
    handoff.plan_seq = seq


def _note_command(handoff: Handoff, fact: facts.CommandRun, seq: int) -> None:
    command = fact.command[:_MAX_COMMAND_CHARS]
    if fact.outcome == "passed" and _UNPIPED_COMMIT.search(command):
        handoff.committed_seq = seq
    calls = checks_in(command)
    if not calls:
        return
    checks = [check for check in handoff.checks if not _is_superseded(check, calls, fact.outcome)]
    checks.append(Check(command=_join_calls(calls), outcome=fact.outcome, seq=seq))
    handoff.checks = checks[-_MAX_CHECKS:]


def _is_superseded(check: Check, calls: Sequence[CheckCall], outcome: facts.Outcome) -> bool:
    """Say whether a new run repeats an earlier check, or passed on all that the check covered."""
    for earlier_call in checks_in(check.command):
        if outcome == "passed":
            is_replaced = any(call.covers(earlier_call) for call in calls)
        else:
            is_replaced = any(call.repeats(earlier_call) for call in calls)
        if not is_replaced:
            return False
    return True


def _join_calls(calls: Sequence[CheckCall]) -> str:
    """Write a command that runs these checks, and nothing else."""
    commands = [call.command for call in calls]
    if folder := calls[0].folder:
        commands.insert(0, f"cd {folder}")
    return one_line(" && ".join(commands), _CHECK_CHARS)
