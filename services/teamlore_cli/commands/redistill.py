"""`teamlore redistill`."""

from typing import Annotated

import typer

from teamlore import Client
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.waiting import wait_for_jobs


def redistill(
    session: Annotated[
        str | None, typer.Argument(help="A session's id. Default: every session of the repo.")
    ] = None,
    repo: Repo = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when the jobs are done or parked.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Distill stored turns again, with today's rules or model."""
    client = CommandClient()
    repo_key = chosen_repo(repo)
    counts = _queue_sessions(client, repo_key, session)
    output.result(counts, _describe(counts, repo_key), as_json)
    if wait and counts["queued"]:
        parked = wait_for_jobs(client, timeout=None)["jobs"]["parked"]
        if parked:
            output.warn(f"{counted(parked, 'job')} parked. `teamlore status` says why.")


def _queue_sessions(client: Client, repo_key: str, session: str | None) -> dict[str, int]:
    totals = {"queued": 0, "skippedPruned": 0, "skippedOfOthers": 0}
    cursor: int | None = 0
    while cursor is not None:
        page = client.call("redistill", scopeKey=repo_key, sessionId=session, cursor=cursor)
        for name in totals:
            totals[name] += page[name]
        cursor = page["nextCursor"]
    return totals


def _describe(counts: dict[str, int], repo_key: str) -> str:
    lines = [f"Distilling {counted(counts['queued'], 'session')} of {repo_key} again."]
    if pruned := counts["skippedPruned"]:
        lines.append(f"Skipped {counted(pruned, 'session')} whose old turns were erased.")
    if others := counts["skippedOfOthers"]:
        lines.append(f"Skipped {counted(others, 'session')} of others, which takes an operator.")
    return "\n".join(lines)
