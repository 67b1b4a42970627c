"""`teamlore console`."""

from typing import Annotated

import typer

from teamlore.local.connection import Connection
from teamlore_cli import output


def console(
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    """Open the web console, signed in. The link works once, within two minutes."""
    import webbrowser

    connection = Connection()
    path = connection.post("/console/tickets", {})["result"]["path"]
    output.say(link := connection.url() + path)
    if not no_browser:
        webbrowser.open(link)
