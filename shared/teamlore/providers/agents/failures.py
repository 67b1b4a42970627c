"""The failures of an agent's program that only its owner, or time, can mend."""

import time
from datetime import UTC, datetime

from teamlore.common.agent_models import AgentModel
from teamlore.providers.failures import ProviderFailure, safe_message

_RECHECK_SECONDS = 120
_UNKNOWN_RESET_SECONDS = 3_600
# No allowance lasts longer, so a later reset is a misreading.
_MAX_RESET_SECONDS = 32 * 86_400


def not_installed(agent: AgentModel) -> ProviderFailure:
    return _unusable(
        f"{agent.title}'s program `{agent.program}` was not found. "
        "Install it, or name its folder in TEAMLORE_AGENT_PATH."
    )


def not_logged_in(agent: AgentModel) -> ProviderFailure:
    return _unusable(f"{agent.title} is not logged in. Run `{agent.login_command}`.")


def cannot_run(agent: AgentModel, cause: str) -> ProviderFailure:
    """For a program that ends before it asks its model, as when it does not know an option."""
    return _unusable(f"{agent.title} could not be run. {safe_message(cause)}")


def usage_limit(agent: AgentModel, resets_at: float | None) -> ProviderFailure:
    """`resets_at` is a Unix time, if the program told one."""
    message = f"{agent.title} has reached its usage limit."
    seconds: float = _UNKNOWN_RESET_SECONDS
    if resets_at and resets_at < time.time() + _MAX_RESET_SECONDS:
        seconds = max(resets_at - time.time(), _RECHECK_SECONDS)
        message += f" It resets at {datetime.fromtimestamp(resets_at, UTC):%Y-%m-%d %H:%M} UTC."
    return ProviderFailure("agent_usage_limit", message, may_have_run=False, retry_after=seconds)


def _unusable(message: str) -> ProviderFailure:
    return ProviderFailure(
        "agent_unusable", message, may_have_run=False, retry_after=_RECHECK_SECONDS
    )
