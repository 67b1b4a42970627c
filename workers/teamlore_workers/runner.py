"""Run one delivery of a job: claim it, keep its lease, and record how it ended."""

import time
from collections.abc import Callable
from typing import Any

import structlog
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError

from teamlore.errors import TeamloreError, Unavailable, first_line
from teamlore.jobs import leases
from teamlore.jobs.kinds import Audit, Consolidate, Distill, Embed, Payload, Sleep
from teamlore.jobs.leases import Lease, LeaseLost, Park, Snooze
from teamlore.logs import log, log_crash
from teamlore.spend import batches
from teamlore_workers.audit import audit
from teamlore_workers.consolidate import consolidate
from teamlore_workers.distill import distill
from teamlore_workers.embed import embed
from teamlore_workers.run import Run, Services
from teamlore_workers.sleep import sleep

Handler = Callable[[Run, Any], None]
HANDLERS: dict[str, tuple[type[Payload], Handler]] = {
    Distill.kind: (Distill, distill),
    Audit.kind: (Audit, audit),
    Embed.kind: (Embed, embed),
    Consolidate.kind: (Consolidate, consolidate),
    Sleep.kind: (Sleep, sleep),
}
# A thread cannot be killed. Past this its lease lapses, and the fence makes it harmless.
DEADLINE_SECONDS = 900


class JobFailed(Exception):
    """Tells Celery, and so a monitor, that the attempt failed. It carries only the error's code."""


class Runner:
    def __init__(self, services: Services, name: str) -> None:
        self._services = services
        self._database = services.database
        self._name = name
        self._running: dict[tuple[str, int], tuple[Lease, float]] = {}

    def deliver(self, job_id: str) -> str:
        """Handle one message, and say what became of it."""
        with structlog.contextvars.bound_contextvars(job=job_id):
            try:
                lease = self.claim(job_id)
                return self.run(lease) if lease else "skipped"
            except LeaseLost as lost:
                log.warning("lease_lost")
                raise JobFailed(lost.code) from None
            except OperationalError as error:
                # The job is published again, or its lease expires.
                log.warning("outage", cause=first_line(error))
                raise JobFailed(Unavailable.code) from None

    def claim(self, job_id: str) -> Lease | None:
        return leases.claim(self._database, job_id, self._name)

    def run(self, lease: Lease) -> str:
        self._running[lease.job_id, lease.fence] = lease, time.monotonic() + DEADLINE_SECONDS
        try:
            if lease.batch_id and self._cancel_with_its_batch(lease):
                return "cancelled"
            self._handle(lease)
        except LeaseLost:
            raise
        except Park as reason:
            self._park(lease, reason)
            return "parked"
        except Snooze as reason:
            with self._database.write() as tx:
                leases.snooze(tx, lease, reason)
            return "snoozed"
        except Exception as error:
            raise self._fail(lease, error) from None
        finally:
            del self._running[lease.job_id, lease.fence]
        return "succeeded"

    def heartbeat(self) -> None:
        now = time.monotonic()
        if held := [lease for lease, deadline in self._running.copy().values() if now < deadline]:
            with self._database.write() as tx:
                for lease in held:
                    leases.renew(tx, lease)

    def _cancel_with_its_batch(self, lease: Lease) -> bool:
        with self._database.read() as tx:
            cancelled = batches.is_cancelled(tx, lease.batch_id)
        if cancelled:
            with self._database.write() as tx:
                leases.cancel(tx, lease, "Its batch was cancelled.")
        return cancelled

    def _handle(self, lease: Lease) -> None:
        try:
            payload_type, handler = HANDLERS[lease.kind]
            payload = payload_type.model_validate(lease.payload)
        except (KeyError, ValidationError):
            raise Park(
                "This worker cannot read the job. A newer teamlore may have submitted it.",
                code="unknown_payload",
                seconds=60,
            ) from None
        handler(Run(self._services, lease), payload)

    def _park(self, lease: Lease, reason: Park) -> None:
        log.info("job_parked", code=reason.code)
        with self._database.write() as tx:
            leases.park(tx, lease, reason)

    def _fail(self, lease: Lease, error: Exception) -> JobFailed:
        if isinstance(error, OperationalError):
            error = Unavailable(first_line(error))
        elif not isinstance(error, TeamloreError):
            log_crash("job_crashed", error)
            error = TeamloreError(first_line(error))
        with self._database.write() as tx:
            status = leases.fail(tx, lease, error)
        log.warning("job_failed", code=error.code, status=status)
        return JobFailed(error.code)
