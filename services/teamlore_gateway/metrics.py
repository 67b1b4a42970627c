"""Prometheus metrics. All but latency come from SQL, so every gateway reports the same."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from teamlore.common.money import usd
from teamlore.db.database import Database, Tx
from teamlore.jobs import backlog, presence
from teamlore.jobs.kinds import QUEUES
from teamlore.jobs.models import JobStatus
from teamlore.spend import budgets, spent

_PERIODS = (budgets.DAY, budgets.MONTH)


class Metrics(Collector):
    """One gateway's metrics. It reads the database at each scrape."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self.latency = Histogram(
            "teamlore_operation_seconds",
            "How long operations take on this gateway.",
            ["operation", "outcome"],
            registry=self._registry,
        )

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        with self._database.read() as tx:
            yield from _job_metrics(tx)
            yield from _worker_metrics(tx)
            yield from _spend_metrics(tx)
            yield from _cap_metrics(tx)


def _job_metrics(tx: Tx) -> Iterator[Metric]:
    now = tx.now()
    tallies = backlog.tallies(tx)
    jobs = GaugeMetricFamily(
        "teamlore_jobs", "Jobs in the ledger.", labels=["kind", "lane", "status"]
    )
    oldest = GaugeMetricFamily(
        "teamlore_oldest_job_age_seconds", "How long a due job has waited.", labels=["kind", "lane"]
    )
    for queue in QUEUES:
        queue_tallies = backlog.in_queue(tallies, queue)
        for status in JobStatus:
            count = backlog.count_in(queue_tallies, status)
            jobs.add_metric([queue.kind, queue.lane, status], count)
        wait_seconds = backlog.longest_wait(queue_tallies, now) or 0
        oldest.add_metric([queue.kind, queue.lane], wait_seconds)
    yield jobs
    yield oldest


def _worker_metrics(tx: Tx) -> Iterator[Metric]:
    workers = presence.living_workers(tx)
    yield GaugeMetricFamily("teamlore_workers", "Living workers.", len(workers))
    yield CounterMetricFamily(
        "teamlore_lease_losses", "Jobs taken back from silent workers.", backlog.lease_losses(tx)
    )


def _spend_metrics(tx: Tx) -> Iterator[Metric]:
    total = _gauge_by_period("teamlore_spend_usd", "Spent in this UTC period.")
    in_batches = _gauge_by_period("teamlore_batch_spend_usd", "The part that batches spent.")
    reserved = _gauge_by_period("teamlore_reserved_usd", "The worst case of calls in flight.")
    for period in _PERIODS:
        sums = spent.in_period(tx, period)
        total.add_metric([period], usd(sums.cost))
        in_batches.add_metric([period], usd(sums.batch_cost))
        reserved.add_metric([period], usd(sums.reserved))
    yield total
    yield in_batches
    yield reserved


def _cap_metrics(tx: Tx) -> Iterator[Metric]:
    now = tx.now()
    caps = budgets.limits(tx)
    amounts = _gauge_by_period("teamlore_cap_usd", "The team's cap, set or default.")
    counted = _gauge_by_period(
        "teamlore_capped_spend_usd", "What counts against that cap, with calls in flight."
    )
    for period in _PERIODS:
        if cap := budgets.team_cap(caps, period):
            used = budgets.used(tx, budgets.period_counter(cap.limit, now))
            amounts.add_metric([period], usd(cap.amount))
            counted.add_metric([period], usd(used))
    yield amounts
    yield counted


def _gauge_by_period(name: str, description: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, description, labels=["period"])
