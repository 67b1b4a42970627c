"""`teamlore audit`."""

import itertools
from typing import Annotated, TypedDict

import typer

from teamlore_cli import output, paging
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, OneRepo, optional_repo
from teamlore_cli.wording import minute_of


class Entry(TypedDict):
    at: str
    actor: str
    byAgent: bool
    action: str
    scopeType: str | None
    scopeKey: str | None
    subject: str | None


def audit(
    repo: OneRepo = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List reviews, erasures, and changes to tokens and caps, newest first."""
    every_entry = paging.every(
        CommandClient(),
        "list_audit_log",
        limit=min(limit, paging.MAX_PAGE_SIZE),
        scopeKey=optional_repo(repo),
    )
    entries: list[Entry] = list(itertools.islice(every_entry, limit))
    if as_json:
        output.print_json(entries)
    elif entries:
        output.table(("When", "Who", "Did", "Where", "What"), [_row(entry) for entry in entries])
    else:
        output.say("The audit log has no entries. Reviews, erasures and new tokens add them.")


def _row(entry: Entry) -> list[str]:
    actor = f"{entry['actor']}'s agent" if entry["byAgent"] else entry["actor"]
    return [minute_of(entry["at"]), actor, entry["action"], _place(entry), entry["subject"] or ""]


def _place(entry: Entry) -> str:
    scope_type = entry["scopeType"]
    scope_key = entry["scopeKey"]
    if scope_type is None:
        return "team"
    if scope_key is None:
        return f"a {scope_type} scope"
    if scope_type == "repo":
        return scope_key
    return f"{scope_type}:{scope_key}"
