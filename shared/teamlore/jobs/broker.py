"""Celery as a carrier of job ids. The ledger holds everything else."""

from collections.abc import Sequence
from typing import Any

from celery import Celery

from teamlore.errors import Unavailable, first_line
from teamlore.jobs.kinds import Queue, task_name
from teamlore.settings import Settings

# With the defaults, publishing to a frozen Redis blocks for ever.
_BOUNDED_PUBLISHING = {"max_retries": 0, "socket_timeout": 0.5, "socket_connect_timeout": 0.5}


def celery_app(settings: Settings, **options: Any) -> Celery:
    url = settings.redis_url or "memory://localhost/"
    app = Celery("teamlore", broker=url, set_as_current=False)
    app.conf.update(task_ignore_result=True, task_serializer="json", **options)
    return app


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(
            settings,
            task_publish_retry=False,
            broker_transport_options={} if settings.embedded else _BOUNDED_PUBLISHING,
        )

    def publish(self, deliveries: Sequence[tuple[Queue, str]]) -> None:
        """Each delivery gets a fresh task id, so that a monitor never merges two attempts."""
        try:
            with self._app.producer_or_acquire() as producer, producer.batch():
                for queue, job_id in deliveries:
                    self._app.send_task(
                        task_name(queue.kind), args=[job_id], queue=queue.name, producer=producer
                    )
        except Exception as error:
            raise Unavailable(f"Cannot publish to the broker ({first_line(error)}).") from error

    def close(self) -> None:
        self._app.close()
