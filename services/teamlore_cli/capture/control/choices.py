"""A person's pauses and defaults.

Past ones are kept with their times, because a transcript may be read long after it was written.
"""

import os
import time
from enum import StrEnum
from typing import NamedTuple, TypedDict, cast

from teamlore.common.home import write_private_json
from teamlore_cli.capture.control import files, periods
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.control.sites import Site

_FILE = "choices.json"


class Mode(StrEnum):
    ON = "on"
    PRIVATE = "private"
    PAUSED = "paused"
    OFF = "off"


class Choice(TypedDict):
    """A pause or a default. Later releases must read these, so make new keys optional."""

    # `on`, `private` or `paused`.
    mode: str
    # The repo's key, or None for everywhere.
    repo: str | None
    # Where the repo was checked out. They still identify it after its remote has changed.
    roots: list[str]
    start: float
    # None while it holds.
    end: float | None


class Choices(NamedTuple):
    # Oldest first.
    entries: list[Choice]

    def pauses(self, site: Site) -> list[Period]:
        """List the past and present pauses that apply to a site."""
        return [
            _period_of(choice)
            for choice in self.entries
            if choice["mode"] == Mode.PAUSED and (site.is_untraceable or _applies(choice, site))
        ]

    def pause_now(self, site: Site) -> Choice | None:
        pauses = [choice for choice in self.entries if _is_pause_now(choice)]
        # A pause of everywhere is named first, since ending the repo's would not be enough.
        pauses.sort(key=lambda choice: choice["repo"] is not None)
        return next((choice for choice in pauses if _applies(choice, site)), None)

    def default(self, site: Site, at: float) -> Choice | None:
        """Return the default that held for a site at some time. The newest one wins."""
        for choice in reversed(self.entries):
            held = choice["mode"] != Mode.PAUSED and Period(at, at).overlaps([_period_of(choice)])
            if held and _applies(choice, site):
                return choice
        return None


def load() -> Choices:
    content = files.read(files.path_of(_FILE)) or {}
    return Choices(cast(list[Choice], content.get("choices", [])))


def pause(site: Site | None) -> None:
    """Pause capture for a site's repo, or everywhere if that is None."""
    _change(end=[], add=_new_choice(Mode.PAUSED, site))


def unpause(site: Site | None) -> None:
    """End the pauses of a site's repo, or all pauses if that is None."""
    pauses = [choice for choice in load().entries if _is_pause_now(choice)]
    if site:
        pauses = [choice for choice in pauses if choice["repo"] and _applies(choice, site)]
    _change(end=pauses, add=None)


def set_default(mode: Mode, site: Site | None) -> None:
    """Set the default of a site's repo. With None, set it everywhere, in place of the repos'."""
    defaults = [choice for choice in load().entries if choice["mode"] != Mode.PAUSED]
    if site:
        defaults = [choice for choice in defaults if choice["repo"] == site.repo]
    # Without any default capture is on, unless a repo's own file asks for more.
    is_implied = mode is Mode.ON and site is None
    _change(end=defaults, add=None if is_implied else _new_choice(mode, site))


def _change(end: list[Choice], add: Choice | None) -> None:
    with files.locked():
        entries = load().entries
        for choice in entries:
            if choice in end and choice["end"] is None:
                choice["end"] = time.time()
        if add:
            entries.append(add)
        write_private_json(files.path_of(_FILE), {"choices": entries})


def _new_choice(mode: Mode, site: Site | None) -> Choice:
    repo = site.repo if site else None
    roots = _worktrees(site) if site else []
    return Choice(mode=mode, repo=repo, roots=roots, start=time.time(), end=None)


def _worktrees(site: Site) -> list[str]:
    from teamlore.local import checkout

    listing = checkout.git(site.folder, "worktree", "list", "--porcelain") or ""
    lines = [line for line in listing.split("\n") if line.startswith("worktree ")]
    roots = {os.path.realpath(line.removeprefix("worktree ")) for line in lines}
    return sorted(roots | {site.top})


def _applies(choice: Choice, site: Site) -> bool:
    if choice["repo"] is None:
        return True
    # A choice that shares more must not reach any other repo.
    if choice["mode"] == Mode.ON:
        return site.repo == choice["repo"]
    return site.may_belong_to(choice["repo"], choice["roots"])


def _is_pause_now(choice: Choice) -> bool:
    return choice["mode"] == Mode.PAUSED and choice["end"] is None


def _period_of(choice: Choice) -> Period:
    return periods.since(choice["start"], choice["end"])
