"""Report the health of the store and the workers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from teamlore.access.principal import Capability
from teamlore.admin import census, diagnosis, health
from teamlore.common.findings import Finding
from teamlore.common.shapes import Shape
from teamlore.jobs import backlog, presence
from teamlore.jobs.backlog import Tally
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.models import JobStatus
from teamlore.jobs.payloads import Embed
from teamlore.lessons import judging
from teamlore.search import embeddings
from teamlore.spend import budgets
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
    """Health, job counts and the state of embeddings. Unhealthy means that work waits and nothing
    completes; problems lists that and lesser faults."""
    tallies = backlog.tallies(call.tx, call.visible_scope_ids)
    now = call.tx.now()
    embedding_state = EmbeddingState.of(call, tallies)
    worker_count = len(presence.living_workers(call.tx))
    distill_model = chat_model(call.settings, "distill")

    problems = []
    standstill = health.describe_standstill(tallies, worker_count, now)
    if standstill:
        problems.append(standstill)
    problems += health.describe_lesser_faults(
        call.tx, call.visible_scope_ids, tallies, embedding_state.reason
    )

    return StatusReport(
        healthy=standstill is None,
        problems=problems,
        version=__version__,
        mode=_mode(call),
        workers=worker_count,
        jobs=_count_jobs(tallies),
        queues=[QueueState.of(queue, tallies, now) for queue in QUEUES],
        oldest_queued_seconds=backlog.longest_wait(tallies, now),
        last_success_at=backlog.last_success(tallies),
        undistilled_sessions=census.count_undistilled_sessions(call.tx, call.visible_scope_ids),
        embeddings=embedding_state,
        distiller=distill_model.name if distill_model else BY_RULES,
        lessons=LessonState.of(call),
        spend=Spend(
            today_usd=budgets.spent_usd(call.tx, call.principal, budgets.DAY),
            month_usd=budgets.spent_usd(call.tx, call.principal, budgets.MONTH),
        ),
    )


@operation(Capability.OPERATOR, FOR_OPERATORS)
def diagnose(call: Call, request: Request) -> list[Finding]:
    """Check the database, Redis, Qdrant, models and workers, and say how to mend each fault."""
    call.principal.require_every_scope()
    return diagnosis.diagnose(call.settings)


class ConnectionInfo(Shape):
    # How the caller is connected, in ContextForge's terms.
    mode: str = "http-server"
    access_mode: str = "server-process"
    access_path: str
    summary: str

    @classmethod
    def of(cls, call: Call) -> Self:
        summary = f"The {_mode(call)} gateway, as {call.principal.name}."
        return cls(access_path=call.via, summary=summary)


def _mode(call: Call) -> str:
    return "embedded" if call.settings.embedded else "team"
