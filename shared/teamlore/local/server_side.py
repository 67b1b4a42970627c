"""Check for the server side, which the `teamlore-client` package does not install."""

import importlib.util

from teamlore.errors import InvalidRequest

MISSING = "Only teamlore-client is installed here, and it has no gateway of its own."
ADVICE = "Run `teamlore login` to use your team's gateway, or install teamlore in its place."


def is_installed() -> bool:
    return importlib.util.find_spec("teamlore_gateway") is not None


def require() -> None:
    """Raise an error that says what to do, unless the server side is installed."""
    if not is_installed():
        # This error code makes the uploader keep its turns, and not retry until the next hook.
        raise InvalidRequest(f"{MISSING} {ADVICE}", code="invalid_setting")


def check_settings(settings: dict[str, str]) -> None:
    """Raise the error that an embedded gateway would stop with, if it got these settings."""
    require()
    from teamlore.settings import load_settings
    from teamlore.spend.catalog import check_models

    check_models(load_settings(**settings))
