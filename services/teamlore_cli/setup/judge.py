"""Offer an installed agent as the judge of lessons, and save the choice for this machine."""

import os
import shutil
import sys
from enum import StrEnum

import typer

from teamlore import InvalidRequest
from teamlore.common.agent_models import (
    AGENT_MODELS,
    DEFAULT_CALLS_PER_DAY,
    AgentModel,
    search_path,
)
from teamlore.local import server_side
from teamlore.local.connection import Connection
from teamlore.local.embedded import EmbeddedGateway
from teamlore_cli import output

_VARIABLE = "TEAMLORE_LESSON_MODEL"
_PREFIX = "agent/"


class Judge(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    NONE = "none"

    @property
    def model_name(self) -> str:
        if self is Judge.NONE:
            return self.value
        return _PREFIX + self.value


def require_possible(judge: Judge) -> None:
    """Refuse a choice that would have no effect."""
    if not _is_embedded():
        raise InvalidRequest(
            f"--judge is for the embedded gateway. A team's operator sets {_VARIABLE}."
        )
    if os.environ.get(_VARIABLE, judge.model_name) != judge.model_name:
        raise InvalidRequest(f"{_VARIABLE} is set, and would override --judge. Unset it.")
    agent = AGENT_MODELS.get(judge.model_name)
    if agent and not _is_installed(agent):
        raise InvalidRequest(f"{agent.title} cannot judge: `{agent.program}` is not on the PATH.")


def choose(judge: Judge) -> None:
    """Save a choice that was made with `--judge`."""
    if agent := AGENT_MODELS.get(judge.model_name):
        output.say(_terms(agent))
    _save(judge.model_name)


def offer(programs_set_up: list[str], *, may_ask: bool) -> None:
    """Recommend an installed agent, unless a model has been chosen already."""
    if not _is_embedded():
        return
    settings = EmbeddedGateway().wanted_settings()
    if "lesson_model" in settings or "model" in settings:
        return
    installed = [agent for agent in AGENT_MODELS.values() if _is_installed(agent)]
    if not installed:
        return
    set_up = [agent for agent in installed if agent.program in programs_set_up]
    agent = (set_up or installed)[0]

    output.say(
        f"\nRecommended: let {agent.title} judge lessons. It finds many more, with no API key."
    )
    output.say(_terms(agent))
    # A script's piped answers were written for the other questions.
    if may_ask and sys.stdin.isatty() and _agrees(f"Let {agent.title} judge lessons?"):
        _save(agent.name)
    else:
        option = agent.name.removeprefix(_PREFIX)
        output.say(f"It is off. `teamlore setup --judge {option}` turns it on.")


def _is_embedded() -> bool:
    if Connection().configured_url or not server_side.is_installed():
        return False
    return "redis_url" not in EmbeddedGateway().wanted_settings()


def _is_installed(agent: AgentModel) -> bool:
    agent_path = EmbeddedGateway().wanted_settings().get("agent_path")
    return shutil.which(agent.program, path=search_path(agent_path)) is not None


def _terms(agent: AgentModel) -> str:
    cap = EmbeddedGateway().wanted_settings().get("agent_calls_per_day", DEFAULT_CALLS_PER_DAY)
    return (
        f"  Runs   `{agent.program}` in the background, with no tools, under your login.\n"
        "  Uses   that login's allowance, or its API key if it has one.\n"
        "  Sends  to its provider about a fifth of the prompts, plans, replies and commit\n"
        "         messages stored here, from every repo and agent, and the known lessons.\n"
        "         Secrets are redacted first.\n"
        f"  Cap    {cap} calls a day (TEAMLORE_AGENT_CALLS_PER_DAY)."
    )


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question, default=False)
    except typer.Abort:
        output.say("")
        return False


def _save(model_name: str) -> None:
    is_in_effect = EmbeddedGateway().change_setting("lesson_model", model_name)
    if agent := AGENT_MODELS.get(model_name):
        output.say(f"{agent.title} judges lessons. `teamlore setup --judge none` turns that off.")
    else:
        output.say("No model judges lessons.")
    if not is_in_effect:
        output.warn("This applies once you restart `teamlore serve`.")
