"""Read from a handoff what is left to be done."""

import re
from collections.abc import Iterator, Sequence

from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note, UserRequest
from teamlore.common.text import counted, one_line

# A file that no test, build or lint is expected for: "docs/setup.md", "LICENSE".
_PROSE_FILE = re.compile(
    r"\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:LICENSE|\.gitignore)$", re.IGNORECASE
)
# A plan that an agent wrote down: "plans/login.md", "PLAN.md", "docs/login-plan.md".
_PLAN_FILE = re.compile(r"(?:^|/)(?:plans?/[^/]+|(?:[^/]*[-_])?plan)\.md$", re.IGNORECASE)

_REQUEST_CHARS = 300
_FAILURES_LISTED = 3
_FILES_NAMED = 3


def open_work(handoff: Handoff) -> list[Note]:
    """List the work that was asked for, planned or found broken, most pressing first."""
    steps = []
    if handoff.mid_turn and handoff.requests:
        steps.append(_unfinished_request(handoff.requests[-1], was_stopped=handoff.stopped))

    for check in _failing_checks(handoff):
        text = f"Fix `{check.command}`, which failed when last run."
        steps.append(Note(text=text, seq=check.seq))

    if not _plan_was_dropped(handoff):
        steps += _open_plan_steps(handoff)

    for todo in handoff.todos:
        steps.append(Note(text=todo.text, seq=todo.seq))

    if handoff.files:
        last_file = handoff.files[-1]
        if _PLAN_FILE.search(last_file.path):
            text = f"Carry out the plan in {last_file.path}; no file was changed after it."
            steps.append(Note(text=text, seq=last_file.seq))
    return steps


def loose_ends(handoff: Handoff) -> Iterator[Note]:
    """Yield what the record does not show as finished, checked or committed."""
    if _plan_was_dropped(handoff):
        steps = "; ".join(step.text for step in handoff.plan)
        text = f"The agent's list was never ticked off, and may be done: {steps}"
        yield Note(text=text, seq=handoff.plan_seq)

    last_check_seq = max((check.seq for check in handoff.checks), default=0)
    unchecked = [file for file in _code_files(handoff) if file.seq > last_check_seq]
    if unchecked:
        text = f"No test, build or lint is recorded after the change to {_name_files(unchecked)}."
        yield Note(text=text, seq=unchecked[-1].seq)

    if uncommitted := uncommitted_files(handoff):
        text = f"No commit is recorded for the change to {_name_files(uncommitted)}."
        yield Note(text=text, seq=uncommitted[-1].seq)


def uncommitted_files(handoff: Handoff) -> list[FileChange]:
    """List the files that were changed after the last commit that is recorded."""
    return [
        file for file in handoff.files if file.seq > handoff.committed_seq and _is_in_repo(file)
    ]


def work_status(handoff: Handoff) -> str:
    """Say how far the work is. It is verified if a check passed after the last change to code."""
    if open_work(handoff) or not handoff.files:
        return "in_progress"
    last_change_seq = max((file.seq for file in _code_files(handoff)), default=0)
    for check in handoff.checks:
        if check.outcome == "passed" and check.seq > last_change_seq:
            return "verified"
    return "implemented"


def _unfinished_request(request: UserRequest, *, was_stopped: bool) -> Note:
    if was_stopped:
        advice = "The user stopped the last request, so ask before going on with it"
    else:
        advice = "Finish the last request, which has no closing reply"
    return Note(text=f"{advice}: {one_line(request.text, _REQUEST_CHARS)}", seq=request.seq)


def _failing_checks(handoff: Handoff) -> list[Check]:
    """List the newest failed checks. A handoff drops a check when it is run again."""
    failures = [check for check in reversed(handoff.checks) if check.outcome == "failed"]
    return failures[:_FAILURES_LISTED]


def _open_plan_steps(handoff: Handoff) -> list[Note]:
    started = [f"In progress: {step.text}" for step in handoff.plan if step.status == "in_progress"]
    pending = [step.text for step in handoff.plan if step.status == "pending"]
    return [Note(text=text, seq=handoff.plan_seq) for text in started + pending]


def _plan_was_dropped(handoff: Handoff) -> bool:
    """Say whether the agent made a to-do list, changed files and replied, but completed no step."""
    if not handoff.plan or handoff.mid_turn:
        return False
    ticked_off = any(step.status == "completed" for step in handoff.plan)
    worked_since = any(file.seq > handoff.plan_seq for file in handoff.files)
    return worked_since and not ticked_off


def _code_files(handoff: Handoff) -> list[FileChange]:
    return [file for file in handoff.files if not _PROSE_FILE.search(file.path)]


def _is_in_repo(file: FileChange) -> bool:
    return not file.path.startswith(("/", "~"))


def _name_files(files: Sequence[FileChange]) -> str:
    """Name files, newest first: "c.py, b.py and 2 other files"."""
    names = [file.path.rpartition("/")[2] for file in reversed(files)]
    if len(names) <= _FILES_NAMED:
        return ", ".join(names)
    # The count of the other files takes the last place.
    shown = names[: _FILES_NAMED - 1]
    others = counted(len(names) - len(shown), "other file")
    return f"{', '.join(shown)} and {others}"
