"""Read from a handoff what is left to be done. Only work that is surely open is a step."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints import checks
from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note, OpenItem
from teamlore.checkpoints.rules import prompts
from teamlore.checkpoints.rules.prose import is_question, phrase
from teamlore.common.text import counted, one_line

# A file that no test, build or lint is expected for: "docs/setup.md", "LICENSE".
_PROSE_FILE = re.compile(
    r"\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:LICENSE|\.gitignore)$", re.IGNORECASE
)
# A plan that an agent wrote down: "plans/login.md", "PLAN.md", "docs/login-plan.md".
_PLAN_FILE = re.compile(r"(?:^|/)(?:plans?/[^/]+|(?:[^/]*[-_])?plan)\.md$", re.IGNORECASE)

# Steps that a fact can show to be done.
_TO_COMMIT = phrase(r"\bcommit\b")
_TO_PUSH = phrase(r"\bpush\b")
_TO_OPEN_PULL_REQUEST = phrase(r"\b(?:pr|pull request)\b")
# Examples: "Run the tests and lint", "Fix the failing tests of the loader"
_TO_CHECK = phrase(
    r"(?:(?:re-?)?run (?:the |all |full |unit )*(?:tests?|test suite|lint\w*|build)"
    r"(?: and (?:the )?(?:tests|lint\w*))?|fix (?:the )?(?:failing|broken) (?:tests?|build)"
    r"(?: (?:of|in|for)(?: \S+){1,3})?)\W*"
)

_REQUEST_CHARS = 320
_FAILURES_LISTED = 3
_FILES_NAMED = 3


class Unfinished(NamedTuple):
    """What the agent was working on when the record ends."""

    advice: str
    # Empty for a plan, which the goals have.
    request: str
    seq: int

    def as_step(self) -> Note:
        text = f"{self.advice}: {self.request}" if self.request else f"{self.advice}."
        return Note(text=text, seq=self.seq)


def open_work(handoff: Handoff) -> list[Note]:
    """List the work that was asked for, planned or found broken, most pressing first."""
    unfinished = unfinished_request(handoff)
    return [unfinished.as_step(), *put_off(handoff)] if unfinished else put_off(handoff)


def put_off(handoff: Handoff) -> list[Note]:
    """List the open work apart from the last request: failures and to-dos."""
    steps = [_step_for_failure(check, handoff) for check in open_failures(handoff)]
    if not _list_may_be_done(handoff):
        steps += _open_plan_steps(handoff)
    for todo in _undone_todos(handoff):
        if not _may_be_done(todo, handoff):
            steps.append(Note(text=todo.text, seq=todo.seq))

    if handoff.files:
        last_file = handoff.files[-1]
        last_request_seq = handoff.requests[-1].seq if handoff.requests else 0
        is_latest_news = last_file.seq > max(last_request_seq, handoff.committed_seq)
        if is_latest_news and last_file.action == "created" and _PLAN_FILE.search(last_file.path):
            text = f"Carry out the plan in {last_file.path}; no file was changed after it."
            steps.append(Note(text=text, seq=last_file.seq))
    return steps


def unfinished_request(handoff: Handoff) -> Unfinished | None:
    if not handoff.mid_turn or not handoff.requests:
        return None
    request = handoff.requests[-1]
    if _is_shown_done(request, handoff):
        return None

    last_goal = handoff.goals[-1] if handoff.goals else None
    if last_goal and last_goal.is_plan and last_goal.seq >= request.seq and not handoff.stopped:
        progress = "was under way" if last_goal.edits else "was accepted, and no edit followed"
        return Unfinished(f"Carry out the plan, which {progress}", "", last_goal.seq)
    if handoff.stopped:
        advice = "The user stopped the last request, so ask before going on with it"
    elif request.outcome or has_worked_on_last_request(handoff):
        advice = "See what is left of the last request, which was begun and has no closing reply"
    elif is_question(request.text):
        advice = "The last request has no closing reply"
    else:
        advice = "Finish the last request, which has no closing reply"
    return Unfinished(advice, one_line(request.text, _REQUEST_CHARS), request.seq)


def has_tested_last_request(handoff: Handoff) -> bool:
    """Say whether edits were made for the last request, and tests passed after them."""
    was_edited = bool(handoff.requests) and handoff.last_edit_seq > handoff.requests[-1].seq
    return was_edited and "test" in _kinds_passed(handoff, handoff.last_edit_seq)


def has_worked_on_last_request(handoff: Handoff) -> bool:
    opened_seq = handoff.pull_request.seq if handoff.pull_request else 0
    last_change_seq = max(handoff.last_edit_seq, handoff.committed_seq, opened_seq)
    return bool(handoff.requests) and last_change_seq > handoff.requests[-1].seq


def open_failures(handoff: Handoff) -> list[Check]:
    """List the failed checks that nothing since has put in doubt, newest first."""
    standing = checks.standing(handoff.checks)
    failures = [check for check in reversed(standing) if check.outcome == "failed"]
    sure_failures = [check for check in failures if not _may_pass_now(check, standing, handoff)]
    return sure_failures[:_FAILURES_LISTED]


def loose_ends(handoff: Handoff) -> Iterator[Note]:
    """Yield what the record does not show as finished, checked or committed."""
    yield from unclear_work(handoff)
    yield from filter(None, [unchecked_change(handoff), uncommitted_change(handoff)])


def unclear_work(handoff: Handoff) -> Iterator[Note]:
    """Yield the to-dos that later work may have done, although nothing says so."""
    if _list_may_be_done(handoff):
        steps = "; ".join(step.text for step in _open_plan_steps(handoff))
        text = f"The agent's list was never ticked off, and may be done: {steps}"
        yield Note(text=text, seq=handoff.plan_seq)
    for todo in _undone_todos(handoff):
        if _may_be_done(todo, handoff):
            yield Note(
                text=f"Open before the last edits, and may be done: {todo.text}", seq=todo.seq
            )


def unchecked_change(handoff: Handoff, after_seq: int = 0) -> Note | None:
    after_seq = max(after_seq, handoff.last_check_seq)
    files = [file for file in _code_files(handoff) if file.seq > after_seq]
    if not files:
        return None
    text = f"No test, build or lint is recorded after the change to {_name_files(files)}."
    return Note(text=text, seq=files[-1].seq)


def uncommitted_change(handoff: Handoff) -> Note | None:
    files = uncommitted_files(handoff)
    if not files:
        return None
    text = f"No commit is recorded for the change to {_name_files(files)}."
    return Note(text=text, seq=files[-1].seq)


def uncommitted_files(handoff: Handoff) -> list[FileChange]:
    """List the files that were changed after the last commit that is recorded."""
    return [file for file in handoff.files if file.seq > handoff.committed_seq and file.is_in_repo]


def is_to_commit(text: str) -> bool:
    """Say whether a commit of the changed files is all that a text asks for."""
    asks_for_more = _TO_PUSH.search(text) or _TO_OPEN_PULL_REQUEST.search(text)
    return bool(_TO_COMMIT.search(text)) and prompts.is_chore(text) and not asks_for_more


def last_code_change_seq(handoff: Handoff) -> int:
    return max((file.seq for file in _code_files(handoff)), default=0)


def work_status(handoff: Handoff) -> str:
    """Say how far the work is. It is verified if a check passed after the last change to code."""
    if open_work(handoff) or not handoff.files:
        return "in_progress"
    for check in handoff.checks:
        if check.outcome == "passed" and check.seq > last_code_change_seq(handoff):
            return "verified"
    return "implemented"


def _step_for_failure(check: Check, handoff: Handoff) -> Note:
    error = f" ({check.error})" if check.error else ""
    if handoff.last_edit_seq > check.seq:
        text = f"Run `{check.command}` again. It failed before the last edits{error}."
    else:
        text = f"Fix `{check.command}`, which failed when last run{error}."
    return Note(text=text, seq=check.seq)


def _may_pass_now(failure: Check, standing: Sequence[Check], handoff: Handoff) -> bool:
    """Say whether the work has moved on from a failure, without running that check again."""
    if failure.is_disputed or handoff.committed_seq > failure.seq:
        return True
    was_edited = handoff.last_edit_seq > failure.seq
    passes = [check for check in standing if check.outcome == "passed" and check.seq > failure.seq]
    later_runs = [run for check in passes for run in checks.runs_of(check)]
    for failed in checks.runs_of(failure):
        for later in later_runs:
            if later.kind != failed.kind or not checks.may_share_a_folder(later, failed):
                continue
            # With no edit in between, another way to run it may have been the fix.
            if was_edited or later.call.runner != failed.call.runner:
                return True
    return False


def _open_plan_steps(handoff: Handoff) -> list[Note]:
    started = [f"In progress: {step.text}" for step in handoff.plan if step.status == "in_progress"]
    pending = [step.text for step in handoff.plan if step.status == "pending"]
    steps = [Note(text=text, seq=handoff.plan_seq) for text in started + pending]
    return [step for step in steps if not _is_shown_done(step, handoff)]


def _list_may_be_done(handoff: Handoff) -> bool:
    """Say whether the agent worked on and reported, and left its to-do list as it was."""
    last_work_seq = max(handoff.last_edit_seq, handoff.last_check_seq, handoff.committed_seq)
    if not _open_plan_steps(handoff) or last_work_seq < handoff.plan_seq:
        return False
    has_new_request = bool(handoff.requests) and handoff.requests[-1].seq > handoff.plan_seq
    if has_new_request and not handoff.stopped:
        return True
    # An agent that has ticked off a step keeps its list up.
    ticked_off = any(step.status == "completed" for step in handoff.plan)
    return not handoff.mid_turn and not ticked_off


def _undone_todos(handoff: Handoff) -> list[OpenItem]:
    return [todo for todo in handoff.todos if not _is_shown_done(todo, handoff)]


def _may_be_done(todo: OpenItem, handoff: Handoff) -> bool:
    """Say whether files changed after the agent named a to-do. A person's own waits for later."""
    return todo.until_request is not None and handoff.last_edit_seq > todo.seq


def _is_shown_done(step: Note, handoff: Handoff) -> bool:
    """Say whether a step only asks to check, commit, push or open a pull request, as was done."""
    after_seq = max(step.seq, handoff.last_edit_seq)
    if _TO_CHECK.fullmatch(step.text):
        kinds = {kind for kind in ("test", "lint", "build") if kind in step.text.lower()}
        return kinds <= _kinds_passed(handoff, after_seq)
    if not prompts.is_chore(step.text):
        return False
    done_at = {
        _TO_COMMIT: handoff.committed_seq,
        _TO_PUSH: handoff.pushed_seq,
        _TO_OPEN_PULL_REQUEST: handoff.pull_request.seq if handoff.pull_request else 0,
    }
    asked = [seq for pattern, seq in done_at.items() if pattern.search(step.text)]
    return bool(asked) and min(asked) > after_seq


def _kinds_passed(handoff: Handoff, after_seq: int) -> set[str]:
    """Name the kinds of check that passed after a turn, and of which no failure stands."""
    passed: set[str] = set()
    failed: set[str] = set()
    for check in checks.standing(handoff.checks):
        kinds = {run.kind for run in checks.runs_of(check)}
        if check.outcome == "passed" and check.seq > after_seq:
            passed |= kinds
        elif check.outcome == "failed":
            failed |= kinds
    return passed - failed


def _code_files(handoff: Handoff) -> list[FileChange]:
    return [file for file in handoff.files if file.is_in_repo and not _PROSE_FILE.search(file.path)]


def _name_files(files: Sequence[FileChange]) -> str:
    """Name files, newest first: "c.py, b.py and 2 other files"."""
    names = [file.path.rpartition("/")[2] for file in reversed(files)]
    if len(names) <= _FILES_NAMED:
        return ", ".join(names)
    # The count of the other files takes the last place.
    shown = names[: _FILES_NAMED - 1]
    others = counted(len(names) - len(shown), "other file")
    return f"{', '.join(shown)} and {others}"
