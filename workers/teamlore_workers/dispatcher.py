"""The housekeeping that every worker does. It is safe in any number of copies."""

import contextlib
from collections.abc import Sequence

from teamlore.checkpoints import consolidation, scheduling
from teamlore.db.clock import db_now
from teamlore.db.database import Database
from teamlore.jobs import dispatch, leases, presence
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import Queue
from teamlore.jobs.loop import Loop
from teamlore.jobs.models import Job
from teamlore.logs import log
from teamlore.providers import gate
from teamlore.search import embeddings
from teamlore.search.semantic import server_store
from teamlore.search.vectors.repair import refill
from teamlore.sleep.scheduling import submit_for_idle_scopes
from teamlore.spend import budgets, meter
from teamlore_workers.pruning import prune

_TICK_SECONDS = 0.5
_IDLE_SWEEP_SECONDS = 30
_EMBED_SWEEP_SECONDS = 300
_PRUNE_SECONDS = 3_600


class Dispatcher:
    def __init__(self, database: Database, queues: Sequence[Queue]) -> None:
        self._database = database
        self._queues = queues
        self._broker = Broker(database.settings)
        self._publisher = Loop("publisher", self.publish, _TICK_SECONDS)
        self._loops = (
            self._publisher,
            Loop("recovery", self.recover, min(_TICK_SECONDS * 2, database.settings.lease_seconds)),
            Loop("sweeps", self.sweep, _IDLE_SWEEP_SECONDS / 3),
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
        return dispatch.publish_due(self._database, self._broker)

    def recover(self) -> None:
        with self._database.write() as tx:
            for lease in leases.reclaim_expired(tx):
                log.warning("lease_expired", job=lease.job_id, kind=lease.kind)
            leases.release_parked(tx, Job.run_at <= db_now())
            budgets.release_outdated(tx)
            gate.release_waiting(tx)
            dispatch.forget_unclaimed(tx, self._queues)
        meter.charge_abandoned(self._database)

    def sweep(self) -> None:
        with self._database.write() as tx:
            idle_turn = presence.take_turn(tx, "idle_sessions", _IDLE_SWEEP_SECONDS)
            embed_turn = presence.take_turn(tx, "missing_vectors", _EMBED_SWEEP_SECONDS)
            prune_turn = presence.take_turn(tx, "pruning", _PRUNE_SECONDS)
        if idle_turn:
            scheduling.flush_sessions(self._database)
            submit_for_idle_scopes(self._database)
        if embed_turn:
            self._request_missing_vectors()
        if prune_turn:
            prune(self._database)
            consolidation.submit_finished_days(self._database)
        settings = self._database.settings
        if embed_turn and settings.embeds and settings.qdrant_url:
            with contextlib.closing(server_store(self._database)) as store:
                refill(self._database, store)

    def catch_up(self) -> None:
        """At a start, settings may have changed, and a broker in memory has lost its messages."""
        with self._database.write() as tx:
            gate.allow_a_test(tx)
            leases.release_parked(tx)
            if self._database.settings.embedded:
                dispatch.forget_unclaimed(tx, self._queues, overdue_only=False)
        self._request_missing_vectors()

    def _request_missing_vectors(self) -> None:
        if self._database.settings.embeds:
            with self._database.write() as tx:
                embeddings.request_missing(tx, self._database.settings.embedding_model)
