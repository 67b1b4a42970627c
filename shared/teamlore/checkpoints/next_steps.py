"""What a handoff leaves to be done."""

import re
from collections.abc import Iterator, Sequence

from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.common.text import counted, one_line

_PROSE_FILE = re.compile(r"\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:LICENSE|\.gitignore)$", re.I)
_PLAN_FILE = re.compile(r"(?:^|/)(?:plans?/[^/]+|(?:[^/]*[-_])?plan)\.md$", re.I)


def open_work(handoff: Handoff) -> list[Note]:
    """Work that was asked for, planned or found broken, most pressing first."""
    steps = []
    if handoff.mid_turn and handoff.requests:
        last = handoff.requests[-1]
        lead = "Finish the last request, which has no closing reply"
        if handoff.stopped:
            lead = "The user stopped the last request, so ask before going on with it"
        steps.append(Note(text=f"{lead}: {one_line(last.text, 300)}", seq=last.seq))
    steps += (
        Note(text=f"Fix `{check.command}`, which failed when last run.", seq=check.seq)
        for check in failing_checks(handoff)
    )
    for status, lead in (("in_progress", "In progress: "), ("pending", "")):
        steps += (
            Note(text=lead + step.text, seq=handoff.plan_seq)
            for step in handoff.plan
            if step.status == status and not _plan_was_dropped(handoff)
        )
    steps += (Note(text=todo.text, seq=todo.seq) for todo in handoff.todos)
    if handoff.files and _PLAN_FILE.search((newest := handoff.files[-1]).path):
        text = f"Carry out the plan in {newest.path}; no file was changed after it."
        steps.append(Note(text=text, seq=newest.seq))
    return steps


def loose_ends(handoff: Handoff) -> Iterator[Note]:
    """What the record does not show as finished, checked or committed."""
    if _plan_was_dropped(handoff):
        unticked = "; ".join(step.text for step in handoff.plan)
        yield Note(
            text=f"The agent's list was never ticked off, and may be done: {unticked}",
            seq=handoff.plan_seq,
        )
    checked_seq = max((check.seq for check in handoff.checks), default=0)
    unchecked = [
        file
        for file in handoff.files
        if file.seq > checked_seq and not _PROSE_FILE.search(file.path)
    ]
    if unchecked:
        text = f"No test, build or lint is recorded after the change to {_named(unchecked)}."
        yield Note(text=text, seq=unchecked[-1].seq)
    uncommitted = [
        file
        for file in handoff.files
        if file.seq > handoff.committed_seq and not file.path.startswith(("/", "~"))
    ]
    if uncommitted:
        text = f"No commit is recorded for the change to {_named(uncommitted)}."
        yield Note(text=text, seq=uncommitted[-1].seq)


def failing_checks(handoff: Handoff) -> list[Check]:
    """The newest failures that no later run has settled."""
    return [check for check in reversed(handoff.checks) if check.outcome == "failed"][:3]


def _plan_was_dropped(handoff: Handoff) -> bool:
    """Agents often write a list, do the work and report, without ticking anything off."""
    worked_since = any(file.seq > handoff.plan_seq for file in handoff.files)
    untouched = bool(handoff.plan) and all(step.status != "completed" for step in handoff.plan)
    return untouched and worked_since and not handoff.mid_turn


def work_status(handoff: Handoff) -> str:
    if open_work(handoff) or not handoff.files:
        return "in_progress"
    code = [file.seq for file in handoff.files if not _PROSE_FILE.search(file.path)]
    passed = [check.seq for check in handoff.checks if check.outcome == "passed"]
    return "verified" if max(passed, default=0) > max(code, default=0) else "implemented"


def _named(files: Sequence[FileChange]) -> str:
    names = [file.path.rpartition("/")[2] for file in reversed(files)]
    if len(names) > 3:
        return f"{', '.join(names[:2])} and {counted(len(names) - 2, 'other file')}"
    return ", ".join(names)
