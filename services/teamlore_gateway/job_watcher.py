"""Watch all the jobs that a gateway's calls wait for, with one thread and one statement."""

import threading
import time
from concurrent.futures import Future

from teamlore.db.database import Database
from teamlore.errors import first_line
from teamlore.jobs.filters import busy_among
from teamlore.logs import log
from teamlore_gateway.pauses import Pause

# Each waiting call keeps its socket open, and a process often may have only 1,024 files.
MAX_WAITING_CALLS = 500
_FIRST_PAUSE_SECONDS = 0.01
_MAX_PAUSE_SECONDS = 0.25
_PAUSE_GROWTH = 1.5


class JobWatcher:
    """Wakes a call when its job has stopped. Its thread runs only while a call waits."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        # What each call waits on, and the id of its job.
        self._waiters: dict[Future[None], str] = {}
        self._has_new_waiter = threading.Event()
        self._is_polling = False
        self._is_closed = False

    @property
    def waiting_calls(self) -> int:
        return len(self._waiters)

    def close(self) -> None:
        """End every wait, and each later one at once, as if its time had run out."""
        self._is_closed = True

    async def wait(self, job_id: str, seconds: float) -> bool:
        """Pause until the job is worth another look.

        Return False if the time runs out, or at once if too many calls are waiting.
        """
        woken: Future[None] = Future()
        with self._lock:
            if self._is_closed or seconds <= 0 or len(self._waiters) >= MAX_WAITING_CALLS:
                return False
            if not self._is_polling:
                threading.Thread(target=self._poll, name="job_watcher", daemon=True).start()
                self._is_polling = True
            self._waiters[woken] = job_id
        self._has_new_waiter.set()
        try:
            await Pause(woken, seconds)
            return woken.done()
        finally:
            with self._lock:
                del self._waiters[woken]

    def _poll(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            # However quickly calls arrive, there is this much time between two statements.
            time.sleep(_FIRST_PAUSE_SECONDS)
            with self._lock:
                waiters = self._waiters.copy()
                if not waiters:
                    self._is_polling = False
                    return
            self._wake_finished(waiters)
            if self._has_new_waiter.wait(pause):
                self._has_new_waiter.clear()
                pause = _FIRST_PAUSE_SECONDS
            else:
                pause = min(pause * _PAUSE_GROWTH, _MAX_PAUSE_SECONDS)

    def _wake_finished(self, waiters: dict[Future[None], str]) -> None:
        try:
            with self._database.read() as tx:
                busy_ids = busy_among(tx, set(waiters.values()))
        except Exception as error:
            # Each call then looks for itself, and reports the error if it meets it too.
            log.warning("jobs_not_watched", cause=first_line(error))
            busy_ids = set()
        for woken, job_id in waiters.items():
            if woken.done():
                continue
            if self._is_closed or job_id not in busy_ids:
                woken.set_result(None)
