"""Run one delivery of a job: claim it, keep its lease, and record how it ended."""

import contextlib
import time
from typing import NamedTuple

import structlog
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError

from teamlore.common import storage_faults
from teamlore.db.contention import is_contention
from teamlore.db.database import Tx
from teamlore.db.prepared import frequent_read
from teamlore.errors import TeamloreError, Unavailable, first_line
from teamlore.jobs import leases
from teamlore.jobs.leases import Lease, LeaseLost, Park, Snooze
from teamlore.logs import log, log_crash
from teamlore.spend import batches
from teamlore_workers import registry
from teamlore_workers.run import Run, Services

# A job's time limit. A thread cannot be killed, so its lease is left to expire instead, and it
# can then commit nothing.
DEADLINE_SECONDS = 900
_UNKNOWN_PAYLOAD_RETRY_SECONDS = 60
_STORAGE_FAULT_RETRY_SECONDS = 30
_CONTENTION_RETRY_SECONDS = 1
_GATE_RETRY_SECONDS = 1


class JobFailed(Exception):
    """Tells Celery, and so a monitor, that the attempt failed. It carries only the error's code."""


class _Attempt(NamedTuple):
    lease: Lease
    # By the monotonic clock.
    deadline: float


class Runner:
    """Runs jobs in the threads that call it, and renews their leases on each heartbeat."""

    def __init__(self, services: Services, name: str) -> None:
        registry.load()
        self._services = services
        self._database = services.database
        self._name = name
        # By job id and fence: a job whose lease lapsed may be running here twice.
        self._attempts: dict[tuple[str, int], _Attempt] = {}

    def deliver(self, job_id: str) -> str:
        """Handle one message, and say what became of it."""
        with structlog.contextvars.bound_contextvars(job=job_id):
            try:
                lease = self.claim(job_id)
                if lease is None:
                    return "skipped"
                return self.run(lease)
            except LeaseLost as error:
                log.warning("lease_lost")
                raise JobFailed(error.code) from None
            except OperationalError as error:
                # Either way, the job is published again later, or its lease expires.
                if is_contention(error):
                    log.info("contention", cause=first_line(error))
                    return "skipped"
                log.warning("outage", cause=first_line(error))
                raise JobFailed(Unavailable.code) from None

    def claim(self, job_id: str) -> Lease | None:
        return leases.claim(self._database, job_id, self._name)

    def run(self, lease: Lease) -> str:
        """Run a claimed job, and say how it ended. Raises `JobFailed` or `LeaseLost` otherwise."""
        key = (lease.job_id, lease.fence)
        self._attempts[key] = _Attempt(lease, time.monotonic() + DEADLINE_SECONDS)
        try:
            if not lease.passed_gate:
                raise Snooze("Its scope's data is being erased or moved.", _GATE_RETRY_SECONDS)
            if self._batch_is_cancelled(lease):
                self._cancel(lease)
                return "cancelled"
            self._call_handler(lease)
            return "succeeded"
        except LeaseLost:
            # Not recorded as a failure below, because the job is no longer ours to update.
            raise
        except Park as reason:
            self._park(lease, reason)
            return "parked"
        except Snooze as reason:
            self._snooze(lease, reason)
            return "snoozed"
        except Exception as error:
            if is_contention(error):
                log.info("contention", cause=first_line(error))
                message = "Other work has locked the same data."
                self._snooze(lease, Snooze(message, _CONTENTION_RETRY_SECONDS))
                return "snoozed"
            if fault := storage_faults.behind(error):
                # The job is not at fault, so it keeps its attempts for when the store is mended.
                seconds = _STORAGE_FAULT_RETRY_SECONDS
                self._park(lease, Park(fault.message, code=fault.code, seconds=seconds))
                return "parked"
            failure = _as_teamlore_error(error)
            self._fail(lease, failure)
            raise JobFailed(failure.code) from None
        finally:
            del self._attempts[key]

    def heartbeat(self) -> None:
        """Renew the lease of every running job that is within its deadline."""
        now = time.monotonic()
        # A copy, since other threads start and end attempts meanwhile.
        attempts = self._attempts.copy().values()
        renewable = [attempt.lease for attempt in attempts if now < attempt.deadline]
        if not renewable:
            return
        with self._write_ledger() as tx:
            leases.renew(tx, renewable)

    def _write_ledger(self) -> contextlib.AbstractContextManager[Tx]:
        # Giving up here would let the lease expire, which costs the job an attempt.
        return self._database.write(locks_time_out=False)

    def _batch_is_cancelled(self, lease: Lease) -> bool:
        if not lease.batch_id:
            return False
        with frequent_read(self._database) as tx:
            return batches.is_cancelled(tx, lease.batch_id)

    def _call_handler(self, lease: Lease) -> None:
        try:
            handler = registry.HANDLERS[lease.kind]
            payload = handler.payload_type.model_validate(lease.payload)
        except (KeyError, ValidationError):
            raise Park(
                "This worker cannot read the job. A newer teamlore may have submitted it.",
                code="unknown_payload",
                seconds=_UNKNOWN_PAYLOAD_RETRY_SECONDS,
            ) from None
        handler.function(Run(self._services, lease), payload)

    def _cancel(self, lease: Lease) -> None:
        with self._write_ledger() as tx:
            leases.cancel(tx, lease, batches.CANCELLED_WITH_ITS_BATCH)

    def _park(self, lease: Lease, reason: Park) -> None:
        log.info("job_parked", code=reason.code)
        with self._write_ledger() as tx:
            leases.park(tx, lease, reason)

    def _snooze(self, lease: Lease, reason: Snooze) -> None:
        with self._write_ledger() as tx:
            leases.snooze(tx, lease, reason)

    def _fail(self, lease: Lease, error: TeamloreError) -> None:
        with self._write_ledger() as tx:
            status = leases.fail(tx, lease, error)
        log.warning("job_failed", code=error.code, status=status)


def _as_teamlore_error(error: Exception) -> TeamloreError:
    """Give any error a code and a message to store. An unexpected one is logged as a crash."""
    if isinstance(error, TeamloreError):
        return error
    if isinstance(error, OperationalError):
        return Unavailable(first_line(error))
    log_crash("job_crashed", error)
    return TeamloreError(first_line(error))
