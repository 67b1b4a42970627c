"""`teamlore token`."""

import contextlib
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, NotRequired, TypedDict

import typer

from teamlore import InvalidRequest
from teamlore.local.endpoint import EndpointFinder
from teamlore.local.login import save_login, saved_login
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson
from teamlore_cli.wording import local_time, minute_of

app = typer.Typer(
    help="Create, list, replace and revoke tokens.", no_args_is_help=True, rich_markup_mode=None
)

Expires = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Such as 90d, 12w, or its last day: 2027-01-31.")
]
# Such as 90d, 12w or "30 days".
_LIFETIME = re.compile(r"(?P<count>\d{1,4}) ?(?P<unit>d|days?|w|weeks?)")


class Token(TypedDict):
    id: str
    name: str
    capabilities: list[str]
    scopes: list[str]
    revokedAt: str | None
    # An older gateway sends neither of these.
    expiresAt: NotRequired[str | None]
    lastUsedAt: NotRequired[str | None]


class NewToken(Token):
    token: str
    warnings: NotRequired[list[str]]


class RotatedToken(Token):
    token: str
    isOwn: bool


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="The author of what the token writes.")],
    scope: Annotated[list[str], typer.Option(help="repo:KEY, repo:*, shared or *:*. Repeatable.")],
    can: Annotated[str, typer.Option(help="Of read, write, review and operator.")] = "read,write",
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    capabilities = [word.strip() for word in can.split(",")]
    created: NewToken = CommandClient().call(
        "create_token", _expiry(expires), name=name, capabilities=capabilities, scopes=scope
    )
    output.result(created, created["token"], as_json)
    for warning in created.get("warnings", []):
        output.warn(warning)


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    all_tokens: list[Token] = CommandClient().call("list_tokens")
    if as_json:
        output.print_json(all_tokens)
    elif not all_tokens:
        output.say("There are no tokens. `teamlore token create NAME --scope GRANT` makes one.")
    else:
        header = ("Token", "Name", "Can", "Scopes", "Expires", "Last used")
        output.table(header, [_row(token) for token in all_tokens])


@app.command()
def rotate(
    token_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: yours.")] = None,
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Print a new secret for a token, and stop the old one. Its holder keeps their conversations.

    Replacing your own token also updates your saved login.
    """
    rotated: RotatedToken = CommandClient().call("rotate_token", _expiry(expires), tokenId=token_id)
    # This comes first, so that the secret is not lost if the login cannot be saved.
    output.result(rotated, rotated["token"], as_json)
    if rotated["isOwn"] and _update_login(rotated["token"]):
        output.warn("The login on this machine now uses the new token.", label="note")
    else:
        advice = f"The old token has stopped working. {rotated['name']} must use this one instead."
        output.warn(advice, label="note")


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Stop a token from working."""
    revoked: Token = CommandClient().call("revoke_token", tokenId=token_id)
    output.result(revoked, f"Revoked a token of {revoked['name']}.", as_json)


def _update_login(new_token: str) -> bool:
    """Save the new token if the login holds the one that commands use, and say whether it did."""
    login = saved_login()
    if login is None:
        return False
    in_use = EndpointFinder(url=None, token=None, as_agent=False, starts_gateway=False).find()
    if in_use.token != login.token:
        return False
    save_login(login.url, new_token)
    return True


def _expiry(option: str | None) -> dict[str, str]:
    """Turn `--expires` into an operation's argument. A day ends on this machine's clock."""
    if option is None:
        return {}
    text = option.strip().lower()
    if lifetime := _LIFETIME.fullmatch(text):
        unit = timedelta(weeks=1) if lifetime["unit"].startswith("w") else timedelta(days=1)
        end = datetime.now(UTC) + int(lifetime["count"]) * unit
        return {"expiresAt": end.isoformat()}
    with contextlib.suppress(ValueError, OverflowError):
        end = datetime.combine(date.fromisoformat(text), time.max).astimezone()
        return {"expiresAt": end.isoformat()}
    raise InvalidRequest(
        f"--expires {option!r} is not a lifetime or a day, such as 90d, 12w or 2027-01-31."
    )


def _row(token: Token) -> list[str]:
    expires_at = token.get("expiresAt")
    last_used_at = token.get("lastUsedAt")
    capabilities = ",".join(token["capabilities"])
    if token["revokedAt"]:
        capabilities = "revoked"
    elif expires_at and local_time(expires_at) <= datetime.now(UTC):
        capabilities = "expired"
    return [
        token["id"],
        token["name"],
        capabilities,
        " ".join(token["scopes"]),
        minute_of(expires_at) if expires_at else "never",
        minute_of(last_used_at) if last_used_at else "-",
    ]
