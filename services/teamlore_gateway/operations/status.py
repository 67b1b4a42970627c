"""Report the health of the store and the workers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.admin import census, diagnosis, health
from teamlore.common.findings import Finding
from teamlore.common.money import usd
from teamlore.common.shapes import Shape
from teamlore.jobs import backlog, presence
from teamlore.jobs.backlog import Tally
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.models import JobStatus
from teamlore.jobs.payloads import Embed
from teamlore.lessons import judging
from teamlore.search import embeddings
from teamlore.spend import budgets, spent
from teamlore.spend.catalog import BY_RULES, chat_model
from teamlore.version import __version__
from teamlore_gateway.arguments import Request
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation


class JobCounts(Shape):
    queued: int
    running: int
    parked: int
    succeeded: int
    failed: int
    cancelled: int


def _count_jobs(tallies: Sequence[Tally]) -> JobCounts:
    return JobCounts(
        queued=backlog.count_in(tallies, JobStatus.QUEUED),
        running=backlog.count_in(tallies, JobStatus.RUNNING),
        parked=backlog.count_in(tallies, JobStatus.PARKED),
        succeeded=backlog.count_in(tallies, JobStatus.SUCCEEDED),
        failed=backlog.count_in(tallies, JobStatus.FAILED),
        cancelled=backlog.count_in(tallies, JobStatus.CANCELLED),
    )


class QueueState(JobCounts):
    name: str
    oldest_queued_seconds: float | None

    @classmethod
    def of(cls, queue: Queue, tallies: Sequence[Tally], now: datetime) -> Self:
        queue_tallies = backlog.in_queue(tallies, queue)
        counts = _count_jobs(queue_tallies)
        return cls(
            name=queue.name,
            oldest_queued_seconds=backlog.longest_wait(queue_tallies, now),
            queued=counts.queued,
            running=counts.running,
            parked=counts.parked,
            succeeded=counts.succeeded,
            failed=counts.failed,
            cancelled=counts.cancelled,
        )


class Coverage(Shape):
    embedded: int
    total: int


class EmbeddingState(Shape):
    enabled: bool
    model: str | None
    degraded: bool
    reason: str | None
    jobs: JobCounts
    coverage: Coverage

    @classmethod
    def of(cls, call: Call, tallies: Sequence[Tally]) -> Self:
        jobs = _count_jobs([tally for tally in tallies if tally.kind == Embed.kind])
        semantic = call.backend.searcher.semantic
        if semantic is None:
            return cls(
                enabled=False,
                model=None,
                degraded=False,
                reason=None,
                jobs=jobs,
                coverage=Coverage(embedded=0, total=0),
            )

        model = call.settings.embedding_model
        why_parked = backlog.newest_reason(
            call.tx, call.visible_scope_ids, Embed.kind, JobStatus.PARKED
        )
        reason = why_parked or semantic.problem
        embedded, total = embeddings.coverage(call.tx, model, call.visible_scope_ids)
        return cls(
            enabled=True,
            model=model,
            degraded=reason is not None,
            reason=reason,
            jobs=jobs,
            coverage=Coverage(embedded=embedded, total=total),
        )


class Spend(Shape):
    today_usd: float
    month_usd: float
    today_batch_usd: float = Field(description="The part of todayUsd that batches spent.")
    reserved_usd: float = Field(description="The worst case of calls in flight. Not yet spent.")
    is_partial: bool = Field(description="These count only this token's scopes.")

    @classmethod
    def of(cls, call: Call) -> Self:
        scope_ids = spent.scopes_counted_for(call.principal)
        today = spent.in_period(call.tx, budgets.DAY, scope_ids)
        month = spent.in_period(call.tx, budgets.MONTH, scope_ids)
        return cls(
            today_usd=usd(today.cost),
            month_usd=usd(month.cost),
            today_batch_usd=usd(today.batch_cost),
            reserved_usd=usd(today.reserved),
            is_partial=spent.is_partial(call.principal),
        )


class LessonState(Shape):
    # The model's name, or None if the filter's best paragraphs are proposed as they are.
    judge: str | None
    unjudged_paragraphs: int

    @classmethod
    def of(cls, call: Call) -> Self:
        model = chat_model(call.settings, "lesson")
        return cls(
            judge=model.name if model else None,
            unjudged_paragraphs=judging.count_unjudged(call.tx, call.visible_scope_ids),
        )


class StatusReport(Shape):
    healthy: bool
    problems: list[str]
    version: str
    mode: str
    workers: int
    jobs: JobCounts
    queues: list[QueueState]
    oldest_queued_seconds: float | None
    last_success_at: datetime | None
    undistilled_sessions: int
    embeddings: EmbeddingState
    distiller: str
    lessons: LessonState
    spend: Spend


@operation(Capability.READ, FOR_OPERATORS)
def status(call: Call, request: Request) -> StatusReport:
    """Health, job counts and the state of embeddings. Unhealthy means that the store or Redis
    fails, or that work waits and does not complete; problems lists that and lesser faults."""
    blockers = health.describe_outages(call.backend.database)
    tallies = backlog.tallies(call.tx, call.visible_scope_ids)
    now = call.tx.now()
    embedding_state = EmbeddingState.of(call, tallies)
    workers = presence.living_workers(call.tx)
    distill_model = chat_model(call.settings, "distill")

    standstill = health.describe_standstill(tallies, workers, now)
    # An outage explains a standstill, and advice to start a worker would only mislead.
    if standstill and not blockers:
        blockers.append(standstill)
    lesser_faults = health.describe_lesser_faults(
        call.tx, call.visible_scope_ids, tallies, embedding_state.reason
    )

    return StatusReport(
        healthy=not blockers,
        problems=blockers + lesser_faults,
        version=__version__,
        mode="embedded" if call.settings.embedded else "team",
        workers=len(workers),
        jobs=_count_jobs(tallies),
        queues=[QueueState.of(queue, tallies, now) for queue in QUEUES],
        oldest_queued_seconds=backlog.longest_wait(tallies, now),
        last_success_at=backlog.last_success(tallies),
        undistilled_sessions=census.count_undistilled_sessions(call.tx, call.visible_scope_ids),
        embeddings=embedding_state,
        distiller=distill_model.name if distill_model else BY_RULES,
        lessons=LessonState.of(call),
        spend=Spend.of(call),
    )


@operation(Capability.OPERATOR, FOR_OPERATORS)
def diagnose(call: Call, request: Request) -> list[Finding]:
    """Check the database, Redis, Qdrant, models and workers, and say how to mend each fault."""
    call.principal.require_every_scope()
    return diagnosis.diagnose(call.settings, call.backend.database)
