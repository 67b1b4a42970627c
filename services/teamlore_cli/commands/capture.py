"""`teamlore pause`, `teamlore unpause` and `teamlore capture`. None of them needs a gateway."""

from enum import StrEnum
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.local import working_directory
from teamlore_cli import output
from teamlore_cli.capture.control import choices, notices, state
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.sites import Site

Everywhere = Annotated[
    bool, typer.Option("--everywhere", help="For every repo on this machine, not only this one.")
]


class Default(StrEnum):
    ON = "on"
    PRIVATE = "private"


def pause(everywhere: Everywhere = False) -> None:
    """Stop capturing this repo's conversations. What is typed meanwhile is never sent."""
    site = _chosen_site(everywhere=everywhere)
    choices.pause(site)
    where = f"in {site.repo}" if site else "everywhere"
    option = "" if site else " --everywhere"
    output.say(
        f"Capture is paused {where}. What you type from now until "
        f"`teamlore unpause{option}` is never sent. Briefings go on."
    )


def unpause(everywhere: Everywhere = False) -> None:
    """Capture again, from the next prompt on. With --everywhere, end every pause."""
    choices.unpause(_chosen_site(everywhere=everywhere))
    _print_state()


def capture(
    default: Annotated[
        Default | None, typer.Argument(help="Leave it out to see the state of capture.")
    ] = None,
    everywhere: Everywhere = False,
) -> None:
    """Choose whether your conversations in this repo are private, or go to the team."""
    if default:
        choices.set_default(Mode(default), _chosen_site(everywhere=everywhere))
    _print_state()


def _chosen_site(*, everywhere: bool) -> Site | None:
    if everywhere:
        return None
    site = Site(str(working_directory.require()))
    if site.root is None:
        raise InvalidRequest("Nothing was changed. Run this in a checkout, or add --everywhere.")
    return site


def _print_state() -> None:
    current = state.here()
    output.say(f"Capture here is {notices.summary(current)} {notices.advice(current)}")
    if current.exclusions:
        output.say(notices.exclusions(current))
    if current.problem:
        raise typer.Exit(1)
