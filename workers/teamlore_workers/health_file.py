"""The file `worker.alive`, whose age a container's health check reads."""

import contextlib
from typing import Any

from celery import bootsteps

from teamlore.common.home import make_private_directory
from teamlore.errors import InvalidRequest

_TOUCH_SECONDS = 2


class HealthFile(bootsteps.StartStopStep):  # type: ignore[misc]
    """Touches the file from the consumer's own event loop.

    So the file grows old while the consumer is stuck or has no broker. A database outage leaves it
    fresh, since a restart would not help.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        path = consumer.app.conf.teamlore_health_file
        # A team's worker has no other use for its home, and works without one.
        with contextlib.suppress(OSError, InvalidRequest):
            make_private_directory(path.parent)

        def touch() -> None:
            with contextlib.suppress(OSError):
                path.touch()

        touch()
        self._timer = consumer.timer.call_repeatedly(_TOUCH_SECONDS, touch)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
