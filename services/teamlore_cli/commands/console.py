"""`teamlore console`."""

from typing import Annotated, TypedDict

import typer

from teamlore.local.connection import Connection
from teamlore_cli import output


class Ticket(TypedDict):
    """A one-time sign-in link."""

    path: str


def console(
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    """Open the web console, signed in. The link works once, within two minutes."""
    import webbrowser

    connection = Connection()
    ticket: Ticket = connection.post("/console/tickets", {})["result"]
    link = connection.url() + ticket["path"]
    output.say(link)
    if not no_browser:
        webbrowser.open(link)
