"""`teamlore login` and `teamlore logout`."""

import os
import sys
from typing import Annotated

import typer

from teamlore import Forbidden, InvalidRequest
from teamlore.local.login import forget_login, save_login
from teamlore_cli import output, program
from teamlore_cli.capture.control import notices, state
from teamlore_cli.client import CommandClient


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
    output.say("Your agents' conversations are captured in each repo that is set up for teamlore.")
    output.say("\n".join(notices.explanation(state.here())))


def logout() -> None:
    """Forget the saved login, and use the embedded gateway again."""
    forget_login()
    output.say("Signed out.")


def _read_token() -> str:
    if token := os.environ.get("TEAMLORE_TOKEN"):
        return token
    if sys.stdin.isatty():
        return str(typer.prompt("Token", hide_input=True))
    return sys.stdin.readline()
