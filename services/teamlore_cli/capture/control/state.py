"""The state of capture in a folder. The first of these that applies decides it:

1. `TEAMLORE_CAPTURE` is `off`, or is misspelt.
2. The person has paused capture.
3. A file that controls capture cannot be read.
4. `TEAMLORE_CAPTURE` is `private` or `on`.
5. The person's default.
6. The repo's committed default, which can only make capture private.
"""

import os
import time
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from teamlore.common.home import PREFIX
from teamlore.common.json_types import JsonObject
from teamlore.common.text import shorten, storable
from teamlore.errors import InvalidRequest
from teamlore_cli.capture.control import choices, repo_file
from teamlore_cli.capture.control.choices import Choice, Choices, Mode
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.control.sites import Site

VARIABLE = PREFIX + "CAPTURE"
REFUSAL_CODE = "capture_off"
_SHOWN_VALUE_CHARS = 40


class Source(StrEnum):
    """Where a state comes from. `whoami --json` prints these values."""

    VARIABLE = "variable"
    REPO = "repo"
    EVERYWHERE = "everywhere"
    REPO_FILE = "repo_file"
    CONVERSATION = "conversation"
    SHARED = "shared"
    PROBLEM = "problem"
    DEFAULT = "default"


class State(NamedTuple):
    mode: Mode
    source: Source
    exclusions: Exclusions = Exclusions()
    # A sentence that says what has to be mended.
    problem: str | None = None

    @property
    def is_capturing(self) -> bool:
        return self.mode in (Mode.ON, Mode.PRIVATE)

    @property
    def scope(self) -> JsonObject:
        return scope_arguments(is_private=self.mode is Mode.PRIVATE)


def scope_arguments(*, is_private: bool) -> JsonObject:
    """Return what to add to a request. An older gateway refuses it, and so stores nothing."""
    return {"scope": "private"} if is_private else {}


def variable() -> Mode | None:
    """Return what `TEAMLORE_CAPTURE` asks for, if it is set. A misspelt value means off."""
    value = _value_of_variable()
    if not value:
        return None
    return Mode(value) if value in (Mode.ON, Mode.PRIVATE) else Mode.OFF


def at(site: Site, load_choices: Callable[[], Choices] = choices.load) -> State:
    if variable() is Mode.OFF:
        return State(Mode.OFF, Source.VARIABLE, _exclusions_if_readable(site), _misspelling())
    try:
        chosen = load_choices()
        if pause := chosen.pause_now(site):
            return State(Mode.PAUSED, _source_of(pause), _exclusions_if_readable(site))
        return unless_paused(site, chosen)
    except UnusableSetting as error:
        return State(Mode.OFF, Source.PROBLEM, problem=error.message)


def here() -> State:
    """Return the state in the working directory."""
    from teamlore.local import working_directory

    return at(Site(str(working_directory.require())))


def unless_paused(site: Site, chosen: Choices) -> State:
    """Return the state for what was made outside any pause. Raises `UnusableSetting`."""
    committed = repo_file.read(site.root)
    if asked := variable():
        return State(asked, Source.VARIABLE, committed.exclusions)
    if default := chosen.default(site, time.time()):
        return State(Mode(default["mode"]), _source_of(default), committed.exclusions)
    if committed.is_private:
        return State(Mode.PRIVATE, Source.REPO_FILE, committed.exclusions)
    return State(Mode.ON, Source.DEFAULT, committed.exclusions)


def refuse_if_off() -> None:
    """Stop a command that exists to upload, if the variable says that nothing may be."""
    if variable() is Mode.OFF:
        cause = _misspelling() or f"{VARIABLE} is off."
        raise InvalidRequest(f"{cause} Nothing was uploaded.", code=REFUSAL_CODE)


def _exclusions_if_readable(site: Site) -> Exclusions:
    """A briefing is still asked for while nothing is captured, and that names the branch."""
    try:
        return repo_file.read(site.root).exclusions
    except UnusableSetting:
        return Exclusions()


def _value_of_variable() -> str:
    return os.environ.get(VARIABLE, "").strip().lower()


def _misspelling() -> str | None:
    if _value_of_variable() == Mode.OFF:
        return None
    value = shorten(storable(os.environ[VARIABLE]), _SHOWN_VALUE_CHARS)
    return f"{VARIABLE} is {value!r}, and must be on, private or off."


def _source_of(choice: Choice) -> Source:
    return Source.REPO if choice["repo"] else Source.EVERYWHERE
