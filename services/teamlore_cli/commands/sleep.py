"""`teamlore sleep`."""

import textwrap
import time
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.money import dollars
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope

_ACTIONS = {
    "evicted": "Moved to the cold tier: {subject}",
    "merged": "Merged {subject} into {other}",
    "superseded": "Superseded {subject} by {other}",
    "revised": "Revised {subject}",
    "reflected": "Added {subject}",
    "proposed": "Proposed a change to the reviewed {subject}",
    "found_contradiction": "Left {subject} and {other}",
    "merged_entity": "Merged the entity {subject} into {other}",
    "ended_relation": "Ended the relation {subject}",
}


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
    client, scope = Client(), chosen_scope(repo, shared)
    if undo:
        result = client.call("undo_sleep", scope, cycleId=undo)
        left = f" {result['changedSince']:,} were overtaken by later ones." * bool(
            result["changedSince"]
        )
        lines = [f"Undid {counted(result['undone'], 'change')}.{left}"]
    else:
        result = client.call("sleep", scope, dryRun=dry_run)
        if result["status"] in ("queued", "running"):
            while client.call("get_job", jobId=result["jobId"])["status"] in ("queued", "running"):
                time.sleep(1)
            result = next(iter(client.call("list_sleep_cycles", scope, limit=1)), result)
        lines = _report(result)
    if as_json:
        output.print_json(result)
    else:
        output.say("\n".join(lines))


def _report(cycle: dict[str, Any]) -> list[str]:
    counts, lines = cycle["counts"], []
    for change in cycle["changes"]:
        lines.append(
            one_line(f"{_ACTIONS[change['action']].format_map(change)}. {change['reason']}", 400)
        )
        lines += [textwrap.indent(change["diff"], "    ")] if change["diff"] else []
    total = sum(counts.get(action, 0) for action in _ACTIONS)
    if more := total - len(cycle["changes"]):
        lines.append(f"… and {more:,} more.")
    if hot := counts.get("hot_rows"):
        lines.append(f"Consolidated {counted(hot, 'hot row')}.")
    weighed = counted(counts.get("scored", 0), "memory", "memories")
    lines.append(f"Weighed {weighed}, with {counted(total, 'finding')}.")
    lines += (f"Skipped. {each}" for each in cycle["skipped"])
    lines.append(f"Cost: {dollars(cycle['costUsd'])}, {counted(cycle['tokensUsed'], 'token')}.")
    if cycle["status"] == "dry_run":
        lines.append("This was a dry run, and changed nothing.")
    elif cycle["status"] != "complete":
        lines.append(f"The cycle is {cycle['status']}. See `teamlore jobs show {cycle['jobId']}`.")
    elif total:
        lines.append(f"`teamlore sleep --undo {cycle['id']}` takes it back.")
    return lines
