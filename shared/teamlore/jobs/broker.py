"""Publish job ids through Celery. Everything else about a job is in the ledger, in SQL."""

from collections.abc import Sequence
from typing import NamedTuple

from celery import Celery

from teamlore.errors import Unavailable, first_line
from teamlore.jobs import redis_client
from teamlore.jobs.kinds import Queue, task_name
from teamlore.settings import Settings

# With the defaults, publishing to a frozen Redis blocks for ever.
_PUBLISH_TIMEOUTS = {"max_retries": 0, "socket_timeout": 0.5, "socket_connect_timeout": 0.5}
# Without these, a worker or Flower waits for ever on a connection that a failover left silent.
CONSUMER_TIMEOUTS = {
    "socket_timeout": 3,
    "socket_connect_timeout": 3,
    "socket_keepalive": True,
    "health_check_interval": 3,
}


class Delivery(NamedTuple):
    """One message, which tells a worker to try a job."""

    queue: Queue
    job_id: str


def celery_app(settings: Settings) -> Celery:
    """Make a Celery app with the settings that publishers, workers and Flower share."""
    url = "memory://localhost/" if settings.embedded else redis_client.url(settings)
    app = Celery("teamlore", broker=url, set_as_current=False)
    app.conf.update(task_ignore_result=True, task_serializer="json")
    return app


class Broker:
    """The publishing side of the queues."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._app.conf.task_publish_retry = False
        if not settings.embedded:
            self._app.conf.broker_transport_options = _PUBLISH_TIMEOUTS

    def publish(self, deliveries: Sequence[Delivery]) -> None:
        """Send each delivery under a fresh task id, so that a monitor never merges two attempts."""
        try:
            with self._app.producer_or_acquire() as producer, producer.batch():
                for queue, job_id in deliveries:
                    self._app.send_task(
                        task_name(queue.kind), args=[job_id], queue=queue.name, producer=producer
                    )
        except Exception as error:
            raise Unavailable(f"Cannot publish to the broker ({first_line(error)}).") from error

    def is_empty(self, queue: Queue) -> bool:
        """Say whether no message waits on the queue."""
        try:
            with self._app.producer_or_acquire() as producer:
                declared = producer.channel.queue_declare(queue.name)
        except Exception as error:
            raise Unavailable(f"Cannot reach the broker ({first_line(error)}).") from error
        return bool(declared.message_count == 0)

    def close(self) -> None:
        self._app.close()
