"""`teamlore whoami`."""

from typing import TypedDict

import typer

from teamlore import NotFound, TeamloreError, Unavailable
from teamlore_cli import output
from teamlore_cli.capture.control import notices, state
from teamlore_cli.capture.control.state import State
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson


class Caller(TypedDict):
    """The result of the operation `whoami`. Each value is None if the gateway does not say."""

    name: str | None
    capabilities: list[str] | None
    scopes: list[str] | None
    expiresAt: str | None


def whoami(as_json: AsJson = False) -> None:
    """Show your gateway, your name and rights there, and the state of capture in this folder."""
    current = state.here()
    url = notices.gateway_url()
    caller = Caller(name=None, capabilities=None, scopes=None, expiresAt=None)
    is_refused = False
    try:
        caller = CommandClient().call("whoami")
    except NotFound:
        output.warn("The gateway is too old to say who you are.")
    except Unavailable as error:
        output.warn(error.message)
    except TeamloreError as error:
        output.warn(f"{error.message} [{error.code}]", label="error")
        is_refused = True

    capture = {"state": current.mode, "source": current.source, "problem": current.problem}
    result = {"gateway": url or "embedded", **caller, "capture": capture}
    output.result(result, _as_text(url, caller, current), as_json)
    if is_refused:
        raise typer.Exit(1)


def _as_text(url: str | None, caller: Caller, current: State) -> str:
    lines = [
        f"Gateway  {url or 'embedded, on this machine'}",
        f"Name     {caller['name'] or 'unknown'}",
    ]
    if caller["capabilities"] is not None:
        scopes = ", ".join(caller["scopes"] or [])
        lines.append(f"Rights   {', '.join(caller['capabilities'])} in {scopes}")
    if caller["expiresAt"]:
        lines.append(f"Expires  {caller['expiresAt']}")
    lines.append(f"Capture  {notices.summary(current)}")
    lines.append(f"         {notices.advice(current)}")
    if current.is_capturing and "write" not in (caller["capabilities"] or ["write"]):
        lines.append(
            "         This token cannot write, so they wait on this machine for one that can."
        )
    if current.exclusions:
        lines.append(f"         {notices.exclusions(current)}")
    return "\n".join(lines)
