"""Flower. Messages hold only job ids and error codes, so it can show nobody's words."""

from teamlore.errors import InvalidRequest
from teamlore.jobs.broker import celery_app
from teamlore.settings import Settings


def run_flower(settings: Settings, host: str, port: int) -> None:
    """Serve Flower, read-only and behind a password, until it is stopped."""
    password = settings.flower_password.get_secret_value() if settings.flower_password else ""
    # Flower reads a comma as the start of another user.
    if settings.embedded or not password or "," in password:
        raise InvalidRequest(
            "Flower needs TEAMLORE_REDIS_URL, and a TEAMLORE_FLOWER_PASSWORD without a comma.",
            code="invalid_setting",
        )
    options = [
        f"--address={host}",
        f"--port={port}",
        f"--basic_auth=teamlore:{password}",
        "--read_only",
    ]
    # In this process, so that the password is on no command line. At a lower level of logging,
    # Flower prints the broker's address.
    celery_app(settings).start(["flower", *options, "--logging=warning"])
