"""`teamlore stale`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common import cited_files
from teamlore.common.text import counted, one_line
from teamlore.local import checkout, freshness
from teamlore_cli import output
from teamlore_cli.options import AsJson

_CHECKPOINTS_READ = 50
_SESSIONS_LISTED = 5

Record = dict[str, Any]


def stale(
    propose: Annotated[
        bool, typer.Option("--propose", help="Ask a reviewer about each stale memory.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the memories and recent handoffs whose files have changed in this checkout."""
    if (root := checkout.top_level(str(Path.cwd()))) is None:
        raise InvalidRequest("Run this inside a git checkout: it compares memory with the files.")
    client, repo, found = Client(), checkout.repo_key(root), []
    for kind, records in _citing(client, repo):
        checked = freshness.check(root, [record["cites"] for record in records])
        for record, states in zip(records, checked, strict=True):
            if (state := freshness.overall(states)) in (cited_files.CHANGED, cited_files.GONE):
                name = record["key" if kind == "memory" else "sessionId"]
                row = {
                    "type": kind,
                    "id": record["id"],
                    "key": name,
                    "state": state,
                    "files": states,
                }
                if propose and kind == "memory":
                    row["proposalId"] = _flag(client, root, repo, row)
                found.append(row)
    if as_json:
        output.print_json(found)
    elif found:
        rows = [(row["type"], one_line(row["key"], 60), _moved(row["files"])) for row in found]
        output.table(("Type", "Key or session", "Files"), rows)
        if count := sum(row["type"] == "memory" for row in found):
            done = "Filed for review" if propose else "`teamlore stale --propose` files for review"
            output.say(f"{done}: {counted(count, 'memory', 'memories')}.")
    else:
        output.say("No memory or recent handoff cites a file that has changed.")


def _citing(client: Client, repo: str) -> Iterator[tuple[str, list[Record]]]:
    asked = {"scopeKey": repo, "citingFiles": True, "page": True, "limit": 500}
    page = None
    while page is None or page["page"]["hasMore"]:
        page = client.call("list_memories", asked, cursor=page and page["page"]["nextCursor"])
        yield "memory", page["items"]
    newest: dict[str, Record] = {}
    for checkpoint in client.call("list_checkpoints", scopeKey=repo, limit=_CHECKPOINTS_READ):
        newest.setdefault(checkpoint["sessionId"], checkpoint)
    yield "checkpoint", [each for each in [*newest.values()][:_SESSIONS_LISTED] if each["cites"]]


def _flag(client: Client, root: str, repo: str, row: Record) -> str:
    now = {"commit": checkout.head_commit(root), "files": freshness.blob_ids(root, row["files"])}
    reason = f"Since it was written: {_moved(row['files'])}."
    return str(
        client.call("flag_memory", scopeKey=repo, key=row["key"], reason=reason, cites=now)["id"]
    )


def _moved(states: dict[str, str]) -> str:
    return ", ".join(
        f"{path} {state}" for path, state in states.items() if state != cited_files.UNCHANGED
    )
