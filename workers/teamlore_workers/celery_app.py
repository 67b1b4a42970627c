"""The Celery app of a worker: one task name for each kind of job."""

from collections.abc import Callable

from celery import Celery

from teamlore.jobs import broker
from teamlore.jobs.kinds import KINDS, task_name
from teamlore.settings import Settings
from teamlore_workers.runner import JobFailed


def worker_app(settings: Settings, deliver: Callable[[str], str]) -> Celery:
    app = broker.celery_app(
        settings,
        # Together these keep a busy worker from holding messages that an idle one could take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=not settings.embedded,
        worker_send_task_events=not settings.embedded,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"polling_interval": 0.02} if settings.embedded else {},
    )

    def run_job(job_id: str) -> str:
        return deliver(job_id)

    for kind in KINDS:
        app.task(run_job, name=task_name(kind), shared=False, throws=(JobFailed,))
    # Pool threads look tasks up on the default app, and drop unknown ones without a word.
    app.set_default()
    return app
