"""A worker: Celery's consumer, with the heartbeat and the dispatcher beside it."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator, Sequence

from teamlore.db.database import Database
from teamlore.errors import Unavailable
from teamlore.ids import new_id
from teamlore.jobs import presence
from teamlore.jobs.kinds import QUEUES, Queue, model_roles
from teamlore.jobs.loop import Loop
from teamlore.logs import log
from teamlore.providers import transport
from teamlore.spend.catalog import chat_model
from teamlore_workers.celery_app import celery_options, worker_app
from teamlore_workers.dispatcher import Dispatcher
from teamlore_workers.run import Services
from teamlore_workers.runner import Runner

DEFAULT_SLOTS = 4
_START_TIMEOUT_SECONDS = 60
_STOP_TIMEOUT_SECONDS = 10
_HEARTBEATS_PER_LEASE = 3


class Worker:
    """Runs the jobs of some queues, as many at a time as it has slots."""

    def __init__(
        self, database: Database, queues: Sequence[Queue] = QUEUES, slots: int = DEFAULT_SLOTS
    ) -> None:
        self._database = database
        self._queues = queues
        self._slots = slots
        self._name = _unique_name()
        self._runner = Runner(Services(database), self._name)
        self._app = worker_app(database.settings, self._runner.deliver)
        self._celery_options = celery_options(self._name, queues, slots)

    def run(self) -> None:
        """Work until SIGTERM or SIGINT, then finish the running jobs."""
        settings = self._database.settings
        models = [chat_model(settings, role) for role in model_roles(self._queues)]
        if any(model and not model.is_agent for model in models):
            # Importing litellm takes seconds. Do it now, so that the first job does not wait.
            transport.load()
        with self._housekeeping():
            self._app.Worker(**self._celery_options, quiet=True, redirect_stdouts=False).start()

    @contextlib.contextmanager
    def in_background(self) -> Iterator[None]:
        """Work in threads of this process, as the embedded gateway does."""
        ready = threading.Event()
        controller = self._app.WorkController(
            **self._celery_options, without_heartbeat=True, ready_callback=lambda _: ready.set()
        )
        thread = threading.Thread(target=controller.start, name="celery", daemon=True)
        with self._housekeeping():
            thread.start()
            if not ready.wait(_START_TIMEOUT_SECONDS):
                raise Unavailable("The embedded worker did not start.")
            try:
                yield
            finally:
                controller.stop()
                thread.join(_STOP_TIMEOUT_SECONDS)

    @contextlib.contextmanager
    def _housekeeping(self) -> Iterator[None]:
        dispatcher = Dispatcher(self._database, self._queues)
        heartbeat_seconds = self._database.settings.lease_seconds / _HEARTBEATS_PER_LEASE
        heartbeat = Loop("heartbeat", self._send_heartbeat, heartbeat_seconds)
        self._send_heartbeat()
        dispatcher.catch_up()
        heartbeat.start()
        dispatcher.start()
        log.info("worker_started", name=self._name, slots=self._slots)
        try:
            yield
        finally:
            dispatcher.stop()
            heartbeat.stop()
            with self._database.write() as tx:
                presence.leave(tx, self._name)

    def _send_heartbeat(self) -> None:
        self._runner.heartbeat()
        with self._database.write() as tx:
            presence.announce(tx, self._name, self._slots, self._queues)


def _unique_name() -> str:
    # Process ids repeat in containers. The autoscalers' queries rely on the host's name.
    random_suffix = new_id()[-6:]
    return f"{os.getpid()}-{random_suffix}@{socket.gethostname()}"
