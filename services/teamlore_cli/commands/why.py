"""`teamlore why`."""

import textwrap
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from teamlore import Client
from teamlore.common.text import one_line
from teamlore_cli import output
from teamlore_cli.commands.review import quoted
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope


def why(
    key: Annotated[str, typer.Argument(help="The memory's key, as a briefing shows it.")],
    repo: Repo = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Trace a memory through its versions, reviewer, audit and checkpoint to its turns."""
    found = Client().call("get_provenance", chosen_scope(repo, shared), key=key)
    if as_json:
        output.print_json(found)
        return
    memory = found["memory"]
    output.say(f"{memory['key']} in {memory['scopeKey']}: {memory['trust']}, {memory['status']}")
    if keys := found["derivedFromKeys"]:
        output.say(f"Made from: {', '.join(keys)}")
    for version in found["versions"]:
        output.say("\n" + "\n".join(_described(version)))


def _described(version: dict[str, Any]) -> Iterator[str]:
    act = version["trust"] if version["status"] == "active" else "deactivated"
    until = f", held until {_time(version['validUntil'])}" if version["validUntil"] else ""
    by = f"{act} by {one_line(version['author'], 60)}, {_time(version['createdAt'])}"
    yield f"Version {version['version']}: {by}{until}"
    yield textwrap.indent(version["content"], "  | ")
    if version["reason"]:
        yield f"  Reason: {one_line(version['reason'], 500)}"
    if version["sourcePurged"]:
        yield "  What it came from was purged."
    if proposal := version["proposal"]:
        origin = one_line(f"{proposal['author']}: {proposal['candidate']['reason']}", 500)
        yield f"  Proposed from {origin}"
        if audit := proposal["reviewMetadata"]["audit"]:
            verdict = f"{audit['decision']}. {one_line(audit['reason'], 400)}"
            yield f"  Audit by {audit['provider']}: {verdict}"
    if checkpoint := version["checkpoint"]:
        span = f"{checkpoint['sessionId']} #{checkpoint['fromSeq']}-{checkpoint['throughSeq']}"
        yield f"  Checkpoint {checkpoint['id']}, of {span}, by {checkpoint['provider']}"
    yield from map(quoted, version["evidence"] or [])


def _time(moment: str) -> str:
    return f"{moment[:10]} {moment[11:16]} UTC"
