"""Fold facts from tool calls into a handoff. No model does this better, so none is asked to."""

import re

from teamlore.checkpoints.handoff import Check, FileChange, Handoff, Note
from teamlore.common import facts
from teamlore.common.cited_files import DELETED, OBJECT_ID
from teamlore.common.json_types import JsonObject
from teamlore.common.shell import checks_in
from teamlore.common.text import one_line

_FILES_KEPT = 200
_CHECKS_KEPT = 12
_COMMITS_KEPT = 8
_STEPS_KEPT = 40
_COMMITS = re.compile(r"\bgit (?:-C \S+ )?commit\b[^|]*$")
_COMMIT_ID = re.compile(OBJECT_ID)


def note_commit(handoff: Handoff, commit: object) -> None:
    if isinstance(commit, str) and _COMMIT_ID.fullmatch(commit):
        handoff.commit = commit


def note_checkout(handoff: Handoff, details: JsonObject) -> None:
    """What a hook saw in the checkout once this turn was over."""
    if isinstance(machine := details.get("machine"), str):
        handoff.machine = one_line(machine, 60) or None
    if isinstance(pairs := details.get("blobs"), list):
        blobs = {str(p[0]): str(p[1]) for p in pairs if isinstance(p, list) and len(p) == 2}
        for file in handoff.files:
            if _COMMIT_ID.fullmatch(blobs.get(file.path, "")):
                file.blob = blobs[file.path]
            elif blobs.get(file.path) == DELETED:
                _change_file(handoff, facts.FileChanged(path=file.path, action="deleted"), file.seq)


def apply_fact(handoff: Handoff, fact: facts.Fact, seq: int) -> None:
    match fact:
        case facts.FileChanged():
            _change_file(handoff, fact, seq)
        case facts.CommandRun():
            _run_command(handoff, fact, seq)
        case facts.Committed():
            commit = Note(text=one_line(f"{fact.hash} {fact.subject}", 200), seq=seq)
            handoff.commits = [*handoff.commits, commit][-_COMMITS_KEPT:]
            handoff.committed_seq = seq
            note_commit(handoff, fact.hash)
        case facts.PullRequestOpened():
            handoff.pull_request = Note(text=one_line(f"{fact.url} {fact.title}", 300), seq=seq)
        case facts.PlanSet():
            open_first = sorted(fact.steps, key=lambda step: step.status == "completed")
            handoff.plan = [
                facts.PlanStep(text=one_line(step.text, 240), status=step.status)
                for step in open_first[:_STEPS_KEPT]
            ]
            handoff.plan_seq = seq


def _change_file(handoff: Handoff, fact: facts.FileChanged, seq: int) -> None:
    path = one_line(fact.path, 300)
    was_new = any(file.path == path and file.action == "created" for file in handoff.files)
    files = [file for file in handoff.files if file.path != path]
    # A file that came and went within the session is no change.
    if not (was_new and fact.action == "deleted"):
        files.append(FileChange(path=path, action="created" if was_new else fact.action, seq=seq))
    handoff.files = files[-_FILES_KEPT:]


def _run_command(handoff: Handoff, fact: facts.CommandRun, seq: int) -> None:
    line = fact.command[:1_000]
    # Behind a pipe, only a `Committed` fact shows that it worked.
    if fact.outcome == "passed" and _COMMITS.search(line):
        handoff.committed_seq = seq
    calls = checks_in(line)
    if not calls:
        return

    def settled(earlier: Check) -> bool:
        """This run repeats the earlier one, or passed on all that it covered."""
        return all(
            any(
                call.covers(old) if fact.outcome == "passed" else call.repeats(old)
                for call in calls
            )
            for old in checks_in(earlier.command)
        )

    folder = [f"cd {calls[0].folder}"] if calls[0].folder else []
    command = one_line(" && ".join([*folder, *(call.command for call in calls)]), 200)
    checks = [check for check in handoff.checks if not settled(check)]
    checks.append(Check(command=command, outcome=fact.outcome, seq=seq))
    handoff.checks = checks[-_CHECKS_KEPT:]
