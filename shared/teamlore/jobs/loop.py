"""A background thread that repeats one step. An error is logged, and the loop goes on."""

import threading
from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from teamlore.common import storage_faults
from teamlore.db.contention import is_contention
from teamlore.errors import Unavailable, first_line
from teamlore.logs import log, log_crash

_PAUSE_AFTER_ERROR_SECONDS = 1.0
_STOP_TIMEOUT_SECONDS = 10


class Loop:
    """Runs `step` when woken, and also every `interval` seconds if one is given.

    A step may return a minimum pause in seconds, which `wake` does not cut short.
    """

    def __init__(self, name: str, step: Callable[[], float | None], interval: float | None) -> None:
        self._step = step
        self._interval = interval
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(timeout=_STOP_TIMEOUT_SECONDS)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                rest_seconds = self._step()
            except Exception as error:
                self._report(error)
                self._stopped.wait(_PAUSE_AFTER_ERROR_SECONDS)
                continue
            if rest_seconds:
                self._stopped.wait(rest_seconds)
            self._woken.wait(self._interval)
            self._woken.clear()

    def _report(self, error: Exception) -> None:
        if is_contention(error):
            log.warning("contention", loop=self._thread.name)
        elif isinstance(error, OperationalError | Unavailable) or storage_faults.behind(error):
            log.warning("outage", loop=self._thread.name, cause=first_line(error))
        else:
            log_crash(f"{self._thread.name}_crashed", error)
