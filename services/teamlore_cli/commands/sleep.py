"""`teamlore sleep`: run or undo the cycle that tidies a repo's memory."""

import textwrap
import time
from typing import Annotated, NotRequired, TypedDict

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.money import dollars
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope
from teamlore_cli.replies import Job

_SENTENCE_BY_ACTION = {
    "evicted": "Moved to the cold tier: {subject}",
    "merged": "Merged {subject} into {other}",
    "superseded": "Superseded {subject} by {other}",
    "revised": "Revised {subject}",
    "reflected": "Added {subject}",
    "proposed": "Proposed a change to {subject}",
    "found_contradiction": "Left {subject} and {other}",
    "merged_entity": "Merged the entity {subject} into {other}",
    "ended_relation": "Ended the relation {subject}",
}
_UNFINISHED_STATUSES = ("queued", "running")
_POLL_SECONDS = 1
_MAX_CHANGE_CHARS = 400


class Change(TypedDict):
    action: str
    subject: str
    other: str | None
    reason: str
    diff: str | None
    # What the memory that took its place said. An older gateway does not send it.
    otherText: NotRequired[str | None]


class Cycle(TypedDict):
    id: int | None
    jobId: str | None
    status: str
    # A count for each action, and also under the keys "scored" and "hot_rows".
    counts: dict[str, int]
    # Truncated if there are many. `counts` covers them all.
    changes: list[Change]
    skipped: list[str]
    tokensUsed: int
    costUsd: float


class UndoResult(TypedDict):
    undone: int
    # Changes that were not undone, because their memory was changed again later.
    changedSince: int


def sleep(
    repo: Repo = None,
    shared: Shared = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what the rules would do.")
    ] = False,
    undo: Annotated[
        int | None, typer.Option(metavar="CYCLE", min=1, help="Take a cycle back.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tidy a repo's memory now, and say what changed, why, and what it cost."""
    if undo and dry_run:
        raise InvalidRequest("--undo has no dry run.")
    client = CommandClient()
    scope = chosen_scope(repo, shared)
    if undo:
        result: UndoResult = client.call("undo_sleep", scope, cycleId=undo)
        output.result(result, _describe_undo(result), as_json)
    else:
        cycle = _run_cycle(client, scope, dry_run)
        output.result(cycle, _describe_cycle(cycle), as_json)


def _run_cycle(client: Client, scope: dict[str, str], dry_run: bool) -> Cycle:
    """Start a cycle. If the gateway answers before it has ended, poll its job until it does."""
    cycle: Cycle = client.call("sleep", scope, dryRun=dry_run)
    if cycle["status"] not in _UNFINISHED_STATUSES:
        return cycle
    while True:
        job: Job = client.call("get_job", jobId=cycle["jobId"])
        if job["status"] not in _UNFINISHED_STATUSES:
            break
        time.sleep(_POLL_SECONDS)
    newest: list[Cycle] = client.call("list_sleep_cycles", scope, limit=1)
    return newest[0] if newest else cycle


def _describe_undo(result: UndoResult) -> str:
    text = f"Undid {counted(result['undone'], 'change')}."
    if result["changedSince"]:
        text += f" {result['changedSince']:,} were overtaken by later ones."
    return text


def _describe_cycle(cycle: Cycle) -> str:
    counts = cycle["counts"]
    change_count = sum(counts.get(action, 0) for action in _SENTENCE_BY_ACTION)

    lines = [_describe_change(change) for change in cycle["changes"]]
    unlisted = change_count - len(cycle["changes"])
    if unlisted:
        lines.append(f"… and {unlisted:,} more.")
    if hot_rows := counts.get("hot_rows"):
        lines.append(f"Consolidated {counted(hot_rows, 'hot row')}.")
    weighed = counted(counts.get("scored", 0), "memory", "memories")
    lines.append(f"Weighed {weighed}, with {counted(change_count, 'finding')}.")
    lines.extend(f"Skipped. {reason}" for reason in cycle["skipped"])
    lines.append(f"Cost: {dollars(cycle['costUsd'])}, {counted(cycle['tokensUsed'], 'token')}.")

    if cycle["status"] == "dry_run":
        lines.append("This was a dry run, and changed nothing.")
    elif cycle["status"] != "complete":
        lines.append(f"The cycle is {cycle['status']}. See `teamlore jobs show {cycle['jobId']}`.")
    elif change_count:
        lines.append(f"`teamlore sleep --undo {cycle['id']}` takes it back.")
    return "\n".join(lines)


def _describe_change(change: Change) -> str:
    sentence = _SENTENCE_BY_ACTION[change["action"]].format_map(change)
    text = one_line(f"{sentence}. {change['reason']}", _MAX_CHANGE_CHARS)
    if change["diff"]:
        text += "\n" + textwrap.indent(change["diff"], "    ")
    if successor := change.get("otherText"):
        text += "\n    In its place: " + one_line(successor, _MAX_CHANGE_CHARS)
    return text
