"""The Celery app of a worker: one task name for each kind of job."""

from collections.abc import Callable, Sequence
from typing import Any

from celery import Celery

from teamlore.jobs import broker
from teamlore.jobs.kinds import KINDS, Queue, task_name
from teamlore.settings import Settings
from teamlore_workers.health_file import HealthFile
from teamlore_workers.runner import JobFailed

_MEMORY_TRANSPORT_OPTIONS = {"polling_interval": 0.02}
# Turn off redelivery and priorities in Redis. The ledger handles both.
_REDIS_TRANSPORT_OPTIONS = {
    "ack_emulation": False,
    "priority_steps": [0],
    **broker.CONSUMER_TIMEOUTS,
}


def worker_app(settings: Settings, deliver: Callable[[str], str]) -> Celery:
    """Make a Celery app whose tasks all hand their job's id to `deliver`."""
    app = broker.celery_app(settings)
    app.conf.update(
        # Together these keep a busy worker from holding messages that an idle one could take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=not settings.embedded,
        worker_send_task_events=not settings.embedded,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options=_MEMORY_TRANSPORT_OPTIONS
        if settings.embedded
        else _REDIS_TRANSPORT_OPTIONS,
        teamlore_health_file=settings.home / "worker.alive",
    )
    app.steps["consumer"].add(HealthFile)

    # Celery needs a plain function for a task, and `deliver` may be a bound method.
    def run_job(job_id: str) -> str:
        return deliver(job_id)

    for kind in KINDS:
        app.task(run_job, name=task_name(kind), shared=False, throws=(JobFailed,))
    # Pool threads look tasks up on the default app, and silently drop unknown ones.
    app.set_default()
    return app


def celery_options(name: str, queues: Sequence[Queue], slots: int) -> dict[str, Any]:
    """Return the arguments of a Celery worker that serves these queues."""
    return {
        "hostname": name,
        "queues": [queue.name for queue in queues],
        # Jobs wait on SQL and providers, and threads share one embedding model.
        "pool_cls": "threads",
        "concurrency": slots,
        "without_mingle": True,
        "without_gossip": True,
    }
