"""Run Flower, Celery's web monitor. It sees only job ids and error codes, never users' text."""

from teamlore.errors import InvalidRequest
from teamlore.jobs.broker import CONSUMER_TIMEOUTS, celery_app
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
        # At a more verbose level, Flower prints the broker's address.
        "--logging=warning",
    ]
    app = celery_app(settings)
    app.conf.broker_transport_options = CONSUMER_TIMEOUTS
    # Flower counts the queues with a client of its own, which ignores the URL's TLS options.
    app.conf.broker_use_ssl = app.connection().ssl
    # Flower runs in this process, so that the password is not visible on a command line.
    app.start(["flower", *options])
