"""`teamlore token`, `teamlore login` and `teamlore logout`."""

import os
import sys
from typing import Annotated, TypedDict

import typer

from teamlore import Forbidden, InvalidRequest
from teamlore.local.login import forget_login, save_login
from teamlore_cli import output, program
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson

tokens = typer.Typer(
    help="Create, list and revoke tokens.", no_args_is_help=True, rich_markup_mode=None
)


class Token(TypedDict):
    id: str
    name: str
    capabilities: list[str]
    scopes: list[str]
    revokedAt: str | None


class NewToken(Token):
    token: str


@tokens.command()
def create(
    name: Annotated[str, typer.Argument(help="The author of what the token writes.")],
    scope: Annotated[list[str], typer.Option(help="repo:KEY, repo:*, shared or *:*. Repeatable.")],
    can: Annotated[str, typer.Option(help="Of read, write, review and operator.")] = "read,write",
    as_json: AsJson = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    capabilities = [word.strip() for word in can.split(",")]
    created: NewToken = CommandClient().call(
        "create_token", name=name, capabilities=capabilities, scopes=scope
    )
    output.result(created, created["token"], as_json)


@tokens.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    all_tokens: list[Token] = CommandClient().call("list_tokens")
    if as_json:
        output.print_json(all_tokens)
    else:
        output.table(("Token", "Name", "Can", "Scopes"), [_row(token) for token in all_tokens])


@tokens.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Stop a token from working."""
    revoked: Token = CommandClient().call("revoke_token", tokenId=token_id)
    output.result(revoked, f"Revoked a token of {revoked['name']}.", as_json)


def login(url: Annotated[str, typer.Argument(help="The team's gateway.")]) -> None:
    """Use a team's gateway from now on.

    The token comes from TEAMLORE_TOKEN, a prompt or standard input, so it stays out of the shell's
    history.
    """
    token = _read_token().strip()
    if not token:
        raise InvalidRequest("No token was given. Type it, pipe it in or set TEAMLORE_TOKEN.")
    try:
        # Any call checks the URL and the token, before they are saved.
        CommandClient(url, token).call("status")
    except Forbidden as refusal:
        # A valid token that lacks the read capability gets the plain code "forbidden".
        lacks_capability = refusal.code == Forbidden.code
        if not lacks_capability:
            raise
    save_login(url, token)
    program.install_launcher()
    output.say(f"Commands on this machine now use {url}.")


def logout() -> None:
    """Forget the saved login, and use the embedded gateway again."""
    forget_login()
    output.say("Signed out.")


def _row(token: Token) -> list[str]:
    capabilities = "revoked" if token["revokedAt"] else ",".join(token["capabilities"])
    return [token["id"], token["name"], capabilities, " ".join(token["scopes"])]


def _read_token() -> str:
    if token := os.environ.get("TEAMLORE_TOKEN"):
        return token
    if sys.stdin.isatty():
        return str(typer.prompt("Token", hide_input=True))
    return sys.stdin.readline()
