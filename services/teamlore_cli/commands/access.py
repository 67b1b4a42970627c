"""`teamlore token`, `teamlore login` and `teamlore logout`."""

import os
import sys
from typing import Annotated

import typer

from teamlore import Client, Forbidden, InvalidRequest
from teamlore.local.login import forget_login, save_login
from teamlore_cli import output
from teamlore_cli.options import AsJson

tokens = typer.Typer(
    help="Create, list and revoke tokens.", no_args_is_help=True, rich_markup_mode=None
)


@tokens.command()
def create(
    name: Annotated[str, typer.Argument(help="The author of what the token writes.")],
    scope: Annotated[list[str], typer.Option(help="repo:KEY, repo:*, shared or *:*. Repeatable.")],
    can: Annotated[str, typer.Option(help="Of read, write, review and operator.")] = "read,write",
    as_json: AsJson = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    capabilities = [word.strip() for word in can.split(",")]
    created = Client().call("create_token", name=name, capabilities=capabilities, scopes=scope)
    if as_json:
        output.print_json(created)
    else:
        output.say(created["token"])


@tokens.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    found = Client().call("list_tokens")
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["id"],
            each["name"],
            "revoked" if each["revokedAt"] else ",".join(each["capabilities"]),
            " ".join(each["scopes"]),
        )
        for each in found
    ]
    output.table(("Token", "Name", "Can", "Scopes"), rows)


@tokens.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Stop a token from working."""
    revoked = Client().call("revoke_token", tokenId=token_id)
    if as_json:
        output.print_json(revoked)
    else:
        output.say(f"Revoked a token of {revoked['name']}.")


def login(url: Annotated[str, typer.Argument(help="The team's gateway.")]) -> None:
    """Use a team's gateway from now on.

    The token comes from TEAMLORE_TOKEN, a prompt or standard input, so it stays out of the shell's
    history.
    """
    token = os.environ.get("TEAMLORE_TOKEN") or (
        typer.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    if not (token := token.strip()):
        raise InvalidRequest("No token was given. Type it, pipe it in or set TEAMLORE_TOKEN.")
    try:
        Client(url, token).call("status")
    except Forbidden as refusal:
        # A token that may only write is still a valid one.
        if refusal.code != Forbidden.code:
            raise
    save_login(url, token)
    output.say(f"Commands on this machine now use {url}.")


def logout() -> None:
    """Forget the saved login, and use the embedded gateway again."""
    forget_login()
    output.say("Signed out.")
