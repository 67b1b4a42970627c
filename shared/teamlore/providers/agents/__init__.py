"""Installed coding agents as chat models. Each request is one run of the agent's program."""

from collections.abc import Sequence

from teamlore.common.agent_models import AGENT_MODELS, CLAUDE_CODE, AgentModel
from teamlore.common.json_types import JsonObject
from teamlore.providers.agents import claude_code, codex
from teamlore.providers.agents.failures import not_logged_in
from teamlore.providers.agents.program import Question, open_program
from teamlore.providers.transport import Message, Reply
from teamlore.settings import Settings
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage

# Without any instructions, a program would send its own long ones about coding.
_DEFAULT_INSTRUCTIONS = "Answer briefly."
_LOGIN_CHECK_SECONDS = 30


def chat(
    settings: Settings,
    model: Model,
    messages: Sequence[Message],
    response_format: JsonObject | None,
) -> tuple[Reply, Usage | None]:
    """Ask the model's agent once. Its deadline bounds the reply, whose length is not limited."""
    question = Question(
        instructions=_text_of(messages, "system") or _DEFAULT_INSTRUCTIONS,
        prompt=_text_of(messages, "user"),
        schema=response_format["json_schema"]["schema"] if response_format else None,
    )
    agent = AGENT_MODELS[model.name]
    ask = claude_code.ask if agent is CLAUDE_CODE else codex.ask
    with open_program(agent, settings.agent_path, model.timeout_seconds) as program:
        return ask(program, question)


def check(settings: Settings, agent: AgentModel) -> None:
    """Raise `ProviderFailure` unless the agent is installed and logged in. No model is asked."""
    is_logged_in = claude_code.is_logged_in if agent is CLAUDE_CODE else codex.is_logged_in
    with open_program(agent, settings.agent_path, _LOGIN_CHECK_SECONDS) as program:
        if not is_logged_in(program):
            raise not_logged_in(agent)


def _text_of(messages: Sequence[Message], role: str) -> str:
    return "\n".join(message["content"] for message in messages if message["role"] == role)
