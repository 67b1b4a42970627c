"""`teamlore rename`."""

import sys
from typing import Annotated, TypedDict

import typer

from teamlore import NotFound
from teamlore.common.scope_keys import normalise_key
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson
from teamlore_cli.wording import list_counts

_RECORD_KINDS = ("sessions", "events", "checkpoints", "memories", "proposals")
# The singular and plural of what goes along with the records.
_ALONG_NOUNS = {
    "caps": ("cap", "caps"),
    "sleepCycles": ("sleep cycle", "sleep cycles"),
    "sessionScopes": ("session scope", "session scopes"),
    "grants": ("token's grant", "tokens' grants"),
    "workspaces": ("workspace", "workspaces"),
}
# The clashes that a person would notice. Those of jobs and checkpoints are of internal keys.
_NAMED_TABLES = ("sessions", "memories")


class Clash(TypedDict):
    table: str
    sampleKeys: list[str]


class Move(TypedDict):
    """What was moved, or would be."""

    dryRun: bool
    found: bool
    counts: dict[str, int]
    along: dict[str, int]
    conflicts: list[Clash]


def rename(
    old: Annotated[str, typer.Argument(help="The repo's key so far, or its remote.")],
    new: Annotated[str, typer.Argument(help="Such as github.com/acme/core.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a repo a new key, after showing what moves. The old key goes on working."""
    old_key = normalise_key(old)
    new_key = normalise_key(new)
    client = CommandClient()
    arguments = {"fromScopeKey": old_key, "toScopeKey": new_key, "forward": True, "keepBoth": True}

    move: Move = client.call("migrate_scope", arguments, dryRun=True)
    if not move["found"]:
        raise NotFound(f"Nothing is stored under {old_key}.", code="scope_not_found")
    if not as_json:
        _preview(move, old_key, new_key)
    if yes or _is_confirmed(as_json):
        move = client.call("migrate_scope", arguments, dryRun=False)

    if move["dryRun"]:
        text = "Nothing was changed. Pass --yes to rename."
    else:
        text = f"Renamed. Checkouts that still name {old_key} go on working."
    output.result(move, text, as_json)


def _preview(move: Move, old_key: str, new_key: str) -> None:
    kinds = [kind for kind in _RECORD_KINDS if move["counts"][kind]]
    records = list_counts(move["counts"], kinds) or "no shared records"
    output.say(f"From {old_key} to {new_key} this moves {records}.")
    along = [
        counted(move["along"][kind], singular, plural)
        for kind, (singular, plural) in _ALONG_NOUNS.items()
        if move["along"][kind]
    ]
    if along:
        output.say(f"These follow: {', '.join(along)}.")
    output.say("So do its settings, and any private conversations and local memory.")
    output.say("A pause or a private default that someone set must be set again in a new clone.")
    for clash in move["conflicts"]:
        if clash["table"] in _NAMED_TABLES:
            output.say(
                f"Both keys have {clash['table']} of the same name, such as "
                f"{', '.join(clash['sampleKeys'])}. Both are kept, and one gets a suffix."
            )


def _is_confirmed(as_json: bool) -> bool:
    """Ask for confirmation. With --json or without a terminal, the answer is no."""
    if as_json or not sys.stdin.isatty():
        return False
    return typer.confirm("Rename it?")
