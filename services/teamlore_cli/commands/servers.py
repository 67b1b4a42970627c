"""The commands that run the server side in their own process, and `teamlore stop`.

`hosting` imports the server's libraries, which a client-only install lacks. So each command first
calls `_prepare_to_host`, which raises a clear error if they are missing.
"""

import gc
import os
from typing import Annotated

import typer

from teamlore.common.findings import Finding
from teamlore.local import server_side
from teamlore_cli import output


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8765,
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False,
) -> None:
    """Run the gateway in the foreground, with a worker inside unless TEAMLORE_REDIS_URL is set."""
    _prepare_to_host()
    # What the imports make lives as long as the process, so collecting it only slows the start.
    gc.disable()
    from teamlore_cli import hosting

    gc.freeze()
    gc.enable()

    if background:
        # Commands read a background gateway's address from TEAMLORE_HOME, so any free port will do.
        port = 0
    hosting.serve(host, port, background=background)


def worker(
    queues: Annotated[
        str,
        typer.Option(
            help="Comma-separated kinds (embed), lanes (live), "
            "both (embed.live) or classes (io, cpu)."
        ),
    ] = "live,bulk",
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Jobs at a time.")] = 4,
) -> None:
    """Run a worker on the team's Redis and database."""
    _prepare_to_host()
    from teamlore_cli import hosting

    hosting.work(queues, concurrency)


def flower(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 5555,
) -> None:
    """Watch the workers in Flower. Sign in as teamlore, with TEAMLORE_FLOWER_PASSWORD."""
    _prepare_to_host()
    from teamlore_cli import hosting

    hosting.flower(host, port)


def migrate() -> None:
    """Bring the database's schema up to date. Gateways and workers also do so as they start."""
    _prepare_to_host()
    from teamlore_cli import hosting

    revision = hosting.migrate()
    output.say(f"The database is at schema {revision}.")


def diagnose_here() -> list[Finding]:
    """Check the server side from this process, because the gateway may be unable to start."""
    if not server_side.is_installed():
        return [Finding("Servers", False, server_side.MISSING, server_side.ADVICE)]
    _prepare_to_host()
    from teamlore_cli import hosting

    return hosting.diagnose_here()


def stop() -> None:
    """Stop the embedded gateway. Its jobs go on at the next start."""
    from teamlore.local.embedded import EmbeddedGateway

    gateway = EmbeddedGateway()
    with gateway.exclusive():
        stopped = gateway.stop()
    output.say("Stopped the embedded gateway." if stopped else "No embedded gateway is running.")


def _prepare_to_host() -> None:
    """Check that the server side is installed, and drop another project's Celery variables.

    Celery prefers those to any configuration, and reads some as it is imported.
    """
    server_side.require()
    for name in list(os.environ):
        if name.startswith("CELERY_") or name == "DJANGO_SETTINGS_MODULE":
            del os.environ[name]
