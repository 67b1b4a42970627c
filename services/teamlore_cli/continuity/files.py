"""Write a repo's task, facts, decisions, log and briefing as files, after reading edits back."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from teamlore import Client
from teamlore.common.event_log import LOG_SESSION
from teamlore.local import checked_briefing
from teamlore_cli.continuity import coverage, edits, notices, reports
from teamlore_cli.continuity.documents import Decisions, Facts
from teamlore_cli.continuity.folder import (
    CAPSULES_FOLDER,
    SNAPSHOTS_FOLDER,
    Folder,
    Origin,
    default_folder,
    opened,
)
from teamlore_cli.continuity.task_documents import (
    CAPSULE_KEY_PREFIX,
    ActiveTask,
    fetch_task,
    render_with_all_headings,
)
from teamlore_cli.options import DEFAULT_BUDGET_TOKENS, RepoBranch
from teamlore_cli.paging import every
from teamlore_cli.replies import Memory, Snapshot

# These have a file for each record.
_RECORD_FOLDERS = (f"{CAPSULES_FOLDER}/", f"{SNAPSHOTS_FOLDER}/", f"{reports.COMMITS_FOLDER}/")
# The file is written whole each time, since an event's text may have been erased.
_EVENTS_WRITTEN = 5_000
# An event is stored without the fields that have these values.
_EVENT_DEFAULTS = {"kind": "note", "status": "info", "source": "manual"}
_ABOUT_EVENTS = (
    f"# events.jsonl\n\nIt is a copy of the last {_EVENTS_WRITTEN:,} events of the repo's log, "
    "oldest first.\n`teamlore event` adds to the log, and `teamlore verify` checks it."
)


class _File(NamedTuple):
    text: str
    # Only for a file that is read back.
    origin: Origin | None = None


class Written(NamedTuple):
    # The files' paths within the folder.
    names: list[str]
    # A sentence about each edit that was found.
    notes: list[str]


def write_files(
    client: Client,
    repo_branch: RepoBranch,
    path: Path,
    *,
    budget: int = DEFAULT_BUDGET_TOKENS,
    query: str | None = None,
) -> Written:
    """Read edits back, and write the files. `budget` and `query` apply to the briefing."""
    with opened(path) as folder:
        notes = edits.read_back(client, folder, repo_branch)
        files = {
            **_pages(client, repo_branch),
            **_log_files(client, repo_branch.repo),
            **_context_files(client, repo_branch.repo),
            **_briefing_files(client, repo_branch, budget, query),
        }
        folder.refuse_to_overwrite(files)
        notes += _replace_files(folder, repo_branch, files)
    return Written(list(files), notes)


def _replace_files(folder: Folder, repo_branch: RepoBranch, files: dict[str, _File]) -> list[str]:
    """Write the files. Return a sentence about each that held an edit."""
    copies = {}
    # Delete old pages, whose records may have been purged, but never in a user's own folder.
    if folder.path == default_folder(repo_branch.repo):
        for name in folder.names:
            if name.startswith(_RECORD_FOLDERS) and name not in files:
                copies[name] = folder.delete(name)
    for name, file in files.items():
        copies[name] = folder.write(name, file.text)
        if file.origin:
            folder.origins[name] = file.origin
        else:
            folder.origins.pop(name, None)
    return [
        f"{folder.path / name} differed from what teamlore wrote. It is kept in {copy}."
        for name, copy in copies.items()
        if copy
    ]


def _pages(client: Client, repo_branch: RepoBranch) -> dict[str, _File]:
    """Return the task, the facts, the decisions, the capsules and the snapshots."""

    def editable(text: str, about: str) -> _File:
        notice = notices.for_editable(about, notices.stamp_of(repo_branch, text))
        origin = Origin(repo=repo_branch.repo, branch=repo_branch.branch, notice=notice)
        return _File(notices.add(text, notice), origin)

    repo = repo_branch.repo
    task = fetch_task(client, repo_branch)
    files = {
        ActiveTask.file_name: editable(render_with_all_headings(task), "It is the active task."),
        "planning/ACTIVE.md": _copy(
            _plan_as_checklist(task["plan"]), f"It is a copy of the plan in {ActiveTask.file_name}."
        ),
        Facts.file_name: editable(Facts(client, repo).text(), "It lists the project's facts."),
        Decisions.file_name: editable(Decisions(client, repo).text(), "It lists the decisions."),
    }

    capsules: Iterable[Memory] = every(client, "list_memories", scopeKey=repo, category="capsule")
    for capsule in capsules:
        name = capsule["key"].removeprefix(CAPSULE_KEY_PREFIX)
        if name == task["capsule"]:
            file = editable(capsule["content"], "It is the active task's capsule.")
        else:
            file = _copy(capsule["content"], "It is a copy of another task's capsule.")
        files[edits.capsule_file(name)] = file

    snapshots: list[Snapshot] = client.call("list_snapshots", scopeKey=repo)
    for snapshot in snapshots:
        # Keep only the last component, so that a name such as "../x" cannot escape the folder.
        name = Path(snapshot["name"]).name
        files[f"{SNAPSHOTS_FOLDER}/{name}.md"] = _copy(snapshot["text"], "It is a snapshot.")
    return files


def _copy(text: str, about: str) -> _File:
    return _File(notices.add(text, notices.for_copy(about)))


def _plan_as_checklist(steps: list[str]) -> str:
    lines = ["# Plan", ""]
    for step in steps:
        has_checkbox = step.startswith("[")
        lines.append(f"- {step}" if has_checkbox else f"- [ ] {step}")
    return "\n".join(lines) + "\n"


def _log_files(client: Client, repo: str) -> dict[str, _File]:
    signals = client.call("get_signals", scopeKey=repo)
    first_seq = max(signals["counts"]["events"] - _EVENTS_WRITTEN, 0) + 1
    lines = []
    for event in every(
        client, "list_events", scopeKey=repo, sessionId=LOG_SESSION, fromSeq=first_seq
    ):
        fields = {name: event[name] for name in ("seq", "id", "createdAt", "author")}
        typed = _EVENT_DEFAULTS | event["metadata"].get("event", {})
        lines.append(json.dumps({**fields, "summary": event["content"], **typed}) + "\n")
    return {
        reports.SIGNALS.file_name: _File(reports.SIGNALS.text(signals)),
        "events/events.jsonl": _File("".join(lines)),
        "events/README.md": _copy(_ABOUT_EVENTS, "JSON Lines has no place for this text."),
    }


def _context_files(client: Client, repo: str) -> dict[str, _File]:
    context = client.call("get_context", scopeKey=repo)
    refs = {"activeBranch": context["activeBranch"], "branches": context["branches"]}
    files = {reports.REFS.file_name: _File(reports.REFS.text(refs))}
    for commit in context["commits"]:
        report = reports.of_commit(commit["id"])
        files[report.file_name] = _File(report.text(commit))
    return files


def _briefing_files(
    client: Client, repo_branch: RepoBranch, budget: int, query: str | None
) -> dict[str, _File]:
    ask = partial(
        client.call,
        "get_briefing",
        **repo_branch.as_arguments(),
        budgetTokens=budget,
        query=query,
        traceLines=True,
    )
    # The files are about the whole repo, so no package leads.
    briefing = cast(coverage.Briefing, checked_briefing.fetch(ask, repo_branch.root, folder="."))
    trace = coverage.trace_of(briefing, budget, query)
    evaluation = coverage.evaluate(briefing, budget)
    return {
        "rehydrated/latest.md": _copy(briefing["text"], "It is the briefing."),
        reports.TRACE.file_name: _File(reports.TRACE.text(trace)),
        reports.EVALUATION.file_name: _File(reports.EVALUATION.text(evaluation)),
    }
