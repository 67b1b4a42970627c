"""Apply facts from tool calls to a handoff: changed files, checks, commits and the to-do list."""

import re
from collections.abc import Sequence

from teamlore.checkpoints import checks
from teamlore.checkpoints.handoff import MAX_CHANGED_FILES, Check, FileChange, Handoff, Note
from teamlore.common import facts
from teamlore.common.cited_files import DELETED, OBJECT_ID
from teamlore.common.json_types import JsonObject
from teamlore.common.signatures import LINT_PREFIX, TEST_PREFIX
from teamlore.common.text import one_line

_MAX_CHECKS = 12
_MAX_COMMITS = 8
_MAX_STEPS = 40

_MACHINE_CHARS = 60
_PATH_CHARS = 300
_COMMIT_CHARS = 200
_PULL_REQUEST_CHARS = 300
_STEP_CHARS = 240
_CHECK_CHARS = 200
_ERROR_CHARS = 120
_FAILED_COMMAND_CHARS = 100
_MAX_COMMAND_CHARS = 1_000

# Matches "git add . && git commit -m wip", but not "git commit | tail", which hides a failure.
# "git rebase --continue" commits too.
_UNPIPED_COMMIT = re.compile(r"\bgit (?:-C \S+ )?(?:commit\b|\S+ --continue)[^|]*$")
# Examples: "git restore a.py", "git checkout -- a.py b.py"
_RESTORE = re.compile(r"\bgit (?:restore|checkout)(?: HEAD)?(?: --)? (?P<paths>[^-;&|][^;&|]*)")
_PUSH = re.compile(r"\bgit (?:-C \S+ )?push\b")
# Examples: "gh pr view 12", "gh api repos/acme/api/pulls/12/comments"
_PULL_REQUEST_NUMBER = re.compile(r"\bgh (?:pr [a-z]+ |api \S+/pulls/)(?P<number>\d{1,7})\b")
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


def folder_in(details: JsonObject) -> str:
    """Return the package in which a turn was made, or "" for the repo as a whole."""
    package = details.get("package")
    if isinstance(package, str):
        return one_line(package, _PATH_CHARS)
    # Without a checkout, a client cannot see manifests. A folder at the top may be a package.
    folder = details.get("folder")
    return one_line(folder, _PATH_CHARS) if isinstance(folder, str) and "/" not in folder else ""


def apply_fact(handoff: Handoff, fact: facts.Fact, seq: int, folder: str) -> None:
    """Record a fact about files, commands, commits or the to-do list. Ignore any other fact."""
    handoff.last_tool_seq = seq
    handoff.failed_command = None
    match fact:
        case facts.FileChanged():
            _note_file(handoff, fact, seq)
        case facts.CommandRun():
            _note_command(handoff, fact, seq, folder)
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
    handoff.files = files[-MAX_CHANGED_FILES:]


def _note_new_commit(handoff: Handoff, fact: facts.Committed, seq: int) -> None:
    text = one_line(f"{fact.hash} {fact.subject}", _COMMIT_CHARS)
    # A commit that was amended keeps its subject, and loses its id.
    kept = [note for note in handoff.commits if note.text.partition(" ")[2] != fact.subject]
    handoff.commits = [*kept, Note(text=text, seq=seq)][-_MAX_COMMITS:]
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
        if step.text.strip()
    ]
    handoff.plan_seq = seq


def _note_command(handoff: Handoff, fact: facts.CommandRun, seq: int, folder: str) -> None:
    command = fact.command[:_MAX_COMMAND_CHARS]
    if fact.outcome == "passed":
        _note_git_use(handoff, command, seq)
    runs = checks.runs_in(command, folder)
    if not runs:
        if fact.errors:
            text = f"`{one_line(command, _FAILED_COMMAND_CHARS)}`: {fact.errors[0].text}"
            handoff.failed_command = Note(text=one_line(text, _STEP_CHARS), seq=seq)
        return
    check = Check(command="", outcome=fact.outcome, seq=seq)
    if fact.outcome == "failed" and fact.errors:
        runs = _suspects(runs, fact.errors[0].signature) or runs
        check.error = one_line(fact.errors[0].text, _ERROR_CHARS)
    check.command = one_line(checks.command_for(runs), _CHECK_CHARS)
    handoff.checks = checks.standing([*handoff.checks, check])[-_MAX_CHECKS:]


def _note_git_use(handoff: Handoff, command: str, seq: int) -> None:
    if _UNPIPED_COMMIT.search(command):
        handoff.committed_seq = seq
    for restore in _RESTORE.finditer(command):
        paths = restore["paths"].split()
        handoff.files = [file for file in handoff.files if file.path not in paths]
    if _PUSH.search(command):
        handoff.pushed_seq = seq
    if pull_request := _PULL_REQUEST_NUMBER.search(command):
        handoff.pull_request_seen = Note(text=pull_request["number"], seq=seq)


def _suspects(runs: Sequence[checks.Run], signature: str) -> list[checks.Run]:
    """List the runs of a failed line that can have reported this kind of error."""
    if signature.startswith(TEST_PREFIX):
        return [run for run in runs if run.kind == "test"]
    if signature.startswith(LINT_PREFIX):
        return [run for run in runs if run.kind != "test"]
    return list(runs)
