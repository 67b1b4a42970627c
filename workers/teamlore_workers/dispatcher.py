"""The housekeeping that every worker does. Any number of workers may do it at once."""

from collections.abc import Sequence

from teamlore.db.clock import db_now
from teamlore.db.database import Database
from teamlore.jobs import dispatch, leases, lost_messages, presence
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import Queue
from teamlore.jobs.loop import Loop
from teamlore.jobs.models import Job
from teamlore.logs import log
from teamlore.providers import gate
from teamlore.spend import budgets, meter
from teamlore_workers import giving_way, registry

_PUBLISH_INTERVAL_SECONDS = 0.5
_RECOVER_INTERVAL_SECONDS = 1.0
# No periodic duty can run more often than this.
_SWEEP_INTERVAL_SECONDS = 10


class Dispatcher:
    """Three background loops: they publish due jobs, recover stuck ones and do periodic duties."""

    def __init__(self, database: Database, queues: Sequence[Queue]) -> None:
        registry.load()
        self._database = database
        self._queues = queues
        self._broker = Broker(database.settings)
        self._publisher = Loop("publisher", self.publish, _PUBLISH_INTERVAL_SECONDS)
        recover_interval = min(_RECOVER_INTERVAL_SECONDS, database.settings.lease_seconds)
        self._loops = (
            self._publisher,
            Loop("recovery", self.recover, recover_interval),
            Loop("sweeps", self.sweep, _SWEEP_INTERVAL_SECONDS),
        )

    def start(self) -> None:
        self._database.on_jobs_queued = self._publisher.wake
        for loop in self._loops:
            loop.start()

    def stop(self) -> None:
        for loop in self._loops:
            loop.stop()
        self._broker.close()

    def publish(self) -> float:
        """Publish the jobs that are due, and return how long the next pass can wait."""
        return dispatch.publish_due(self._database, self._broker, giving_way.queues_that_go_on)

    def recover(self) -> None:
        """Bring back jobs whose worker or message is lost, and parked ones that can go on."""
        with self._database.write() as tx:
            for lease in leases.reclaim_expired(tx):
                log.warning("lease_expired", job=lease.job_id, kind=lease.kind)
            leases.release_parked(tx, Job.run_at <= db_now())
            budgets.release_outdated(tx)
            gate.release_waiting(tx)
        meter.charge_abandoned(self._database)
        # Last, since it fails while the broker is away.
        lost_messages.forget_overdue(self._database, self._broker, self._queues)

    def sweep(self) -> None:
        """Do each periodic duty that no worker has taken on in its current period."""
        for name, duty in registry.DUTIES.items():
            # Claim each duty just before running it. If one fails, the later ones stay unclaimed.
            with self._database.write() as tx:
                has_the_turn = presence.take_turn(tx, name, duty.period_seconds)
            if has_the_turn:
                duty.function(self._database)

    def catch_up(self) -> None:
        """Let waiting jobs try again when a worker starts.

        Settings may have changed, and a broker in memory has lost its messages.
        """
        with self._database.write() as tx:
            gate.allow_a_test(tx)
            leases.release_parked(tx)
            if self._database.settings.embedded:
                lost_messages.forget_all(tx, self._queues)
        for duty in registry.DUTIES.values():
            if duty.at_start:
                duty.function(self._database)
