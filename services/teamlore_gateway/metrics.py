"""Prometheus metrics. All but latency come from SQL, so every gateway reports the same."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import select

from teamlore.common.money import usd
from teamlore.db.database import Database, Tx
from teamlore.jobs import backlog, presence
from teamlore.jobs.kinds import QUEUES
from teamlore.jobs.models import LEASE_LOSSES, JobStatus, Total
from teamlore.scopes.models import Scope
from teamlore.spend import budgets


class Metrics(Collector):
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
            yield from _spend_metrics(tx)


def _job_metrics(tx: Tx) -> Iterator[Metric]:
    now = tx.now()
    tallies = {(t.kind, t.lane, t.status): t for t in backlog.tallies(tx, select(Scope.id))}
    jobs = GaugeMetricFamily(
        "teamlore_jobs", "Jobs in the ledger.", labels=["kind", "lane", "status"]
    )
    oldest = GaugeMetricFamily(
        "teamlore_oldest_job_age_seconds", "How long a due job has waited.", labels=["kind", "lane"]
    )
    for kind, lane in QUEUES:
        for status in JobStatus:
            tally = tallies.get((kind, lane, status))
            jobs.add_metric([kind, lane, status], tally.count if tally else 0)
        queued = tallies.get((kind, lane, JobStatus.QUEUED))
        oldest.add_metric(
            [kind, lane], max((now - queued.first_due_at).total_seconds(), 0) if queued else 0
        )
    yield from (jobs, oldest)
    yield GaugeMetricFamily("teamlore_workers", "Living workers.", len(presence.living_workers(tx)))
    losses = tx.scalar(select(Total.count).filter_by(name=LEASE_LOSSES)) or 0
    yield CounterMetricFamily(
        "teamlore_lease_losses", "Jobs taken back from silent workers.", losses
    )


def _spend_metrics(tx: Tx) -> Iterator[Metric]:
    now, caps = tx.now(), budgets.limits(tx)
    spent = GaugeMetricFamily("teamlore_spend_usd", "Spent in this UTC period.", labels=["period"])
    capped = GaugeMetricFamily("teamlore_cap_usd", "A cap that someone set.", labels=["period"])
    for period in (budgets.DAY, budgets.MONTH):
        spent.add_metric([period], usd(budgets.used(tx, budgets.period_counter(period, now))))
        if period in caps:
            capped.add_metric([period], usd(caps[period]))
    yield from (spent, capped)
