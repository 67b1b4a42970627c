"""`teamlore token`."""

from typing import Annotated, TypedDict

import typer

from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson

app = typer.Typer(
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


@app.command()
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


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    all_tokens: list[Token] = CommandClient().call("list_tokens")
    if as_json:
        output.print_json(all_tokens)
    else:
        output.table(("Token", "Name", "Can", "Scopes"), [_row(token) for token in all_tokens])


@app.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Stop a token from working."""
    revoked: Token = CommandClient().call("revoke_token", tokenId=token_id)
    output.result(revoked, f"Revoked a token of {revoked['name']}.", as_json)


def _row(token: Token) -> list[str]:
    capabilities = "revoked" if token["revokedAt"] else ",".join(token["capabilities"])
    return [token["id"], token["name"], capabilities, " ".join(token["scopes"])]
