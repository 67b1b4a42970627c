"""Fold facts from tool calls into a handoff. No model does this better, so none is asked to."""

import re
from collections.abc import Sequence

from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.common import facts
from teamlore.common.cited_files import DELETED, OBJECT_ID
from teamlore.common.json_types import JsonObject
from teamlore.common.shell import CheckCall, checks_in
from teamlore.common.text import one_line

_FILES_KEPT = 200
_CHECKS_KEPT = 12
_COMMITS_KEPT = 8
_STEPS_KEPT = 40

_MACHINE_CHARS = 60
_PATH_CHARS = 300
_COMMIT_CHARS = 200
_PULL_REQUEST_CHARS = 300
_STEP_CHARS = 240
_CHECK_CHARS = 200
_COMMAND_CHARS_READ = 1_000

# A commit with no pipe after it, which would hide its failure: "git add . && git commit -m wip".
_UNPIPED_COMMIT = re.compile(r"\bgit (?:-C \S+ )?commit\b[^|]*$")
_OBJECT_ID = re.compile(OBJECT_ID)


def note_commit(handoff: Handoff, commit: object) -> None:
    """Record the checkout's commit. It comes from free-form metadata, so it may be no id at all."""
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
    """Record a fact about files, commands, commits or the agent's list. Others change nothing."""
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
    is_new = any(file.path == path and file.action == "created" for file in handoff.files)
    files = [file for file in handoff.files if file.path != path]
    # A new file stays new when it is edited, and is no change at all once it is deleted again.
    if not is_new:
        files.append(FileChange(path=path, action=fact.action, seq=seq))
    elif fact.action != "deleted":
        files.append(FileChange(path=path, action="created", seq=seq))
    handoff.files = files[-_FILES_KEPT:]


def _note_new_commit(handoff: Handoff, fact: facts.Committed, seq: int) -> None:
    text = one_line(f"{fact.hash} {fact.subject}", _COMMIT_CHARS)
    handoff.commits.append(Note(text=text, seq=seq))
    handoff.commits = handoff.commits[-_COMMITS_KEPT:]
    handoff.committed_seq = seq
    note_commit(handoff, fact.hash)


def _note_plan(handoff: Handoff, fact: facts.PlanSet, seq: int) -> None:
    open_steps = [step for step in fact.steps if step.status != "completed"]
    completed_steps = [step for step in fact.steps if step.status == "completed"]
    # If the list is too long, the completed steps are the ones to lose.
    steps = open_steps + completed_steps
    handoff.plan = [
        facts.PlanStep(text=one_line(step.text, _STEP_CHARS), status=step.status)
        for step in steps[:_STEPS_KEPT]
    ]
    handoff.plan_seq = seq


def _note_command(handoff: Handoff, fact: facts.CommandRun, seq: int) -> None:
    command = fact.command[:_COMMAND_CHARS_READ]
    if fact.outcome == "passed" and _UNPIPED_COMMIT.search(command):
        handoff.committed_seq = seq
    calls = checks_in(command)
    if not calls:
        return
    checks = [check for check in handoff.checks if not _is_settled(check, calls, fact.outcome)]
    checks.append(Check(command=_join_calls(calls), outcome=fact.outcome, seq=seq))
    handoff.checks = checks[-_CHECKS_KEPT:]


def _is_settled(check: Check, calls: Sequence[CheckCall], outcome: facts.Outcome) -> bool:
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
