"""How the store and the workers are doing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Self

from pydantic.alias_generators import to_camel
from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.admin import diagnosis
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.findings import Finding
from teamlore.common.shapes import Shape
from teamlore.common.text import counted, duration
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.jobs import backlog, presence
from teamlore.jobs.backlog import Tally
from teamlore.jobs.kinds import QUEUES, Embed, Queue
from teamlore.jobs.models import Job, JobStatus
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope
from teamlore.search import embeddings
from teamlore.spend import budgets
from teamlore.spend.catalog import chat_model
from teamlore.version import __version__
from teamlore_gateway.arguments import Request
from teamlore_gateway.call import Call
from teamlore_gateway.registry import EVERYONE, OPERATOR, operation

STALLED_SECONDS = 300


class JobCounts(Shape):
    queued: int
    running: int
    parked: int
    succeeded: int
    failed: int
    cancelled: int

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Self:
        counts: Counter[str] = Counter()
        for tally in tallies:
            counts[tally.status] += tally.count
        return cls(**{status.value: counts[status] for status in JobStatus})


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
        semantic, model = call.backend.searcher.semantic, call.settings.embedding_model
        reason = None
        if semantic:
            reason = (
                backlog.newest_reason(call.tx, call.reach, Embed.kind, JobStatus.PARKED)
                or semantic.problem
            )
        embedded, total = embeddings.coverage(call.tx, model, call.reach) if semantic else (0, 0)
        return cls(
            enabled=semantic is not None,
            model=model if semantic else None,
            degraded=reason is not None,
            reason=reason,
            jobs=JobCounts.of(tally for tally in tallies if tally.kind == Embed.kind),
            coverage=Coverage(embedded=embedded, total=total),
        )


class Spend(Shape):
    today_usd: float
    month_usd: float


class QueueState(JobCounts):
    name: str
    oldest_queued_seconds: float | None

    @classmethod
    def among(cls, tallies: Sequence[Tally], queue: Queue, now: datetime) -> Self:
        own = [each for each in tallies if (each.kind, each.lane) == queue]
        return cls(
            **vars(JobCounts.of(own)),
            name=queue.name,
            oldest_queued_seconds=_longest_wait(own, now),
        )


def _longest_wait(tallies: Sequence[Tally], now: datetime) -> float | None:
    first_due = min((t.first_due_at for t in tallies if t.status == JobStatus.QUEUED), default=None)
    return max((now - first_due).total_seconds(), 0) if first_due else None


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
    spend: Spend


@operation(Capability.READ, OPERATOR)
def status(call: Call, request: Request) -> StatusReport:
    """Health, job counts and the state of embeddings. Unhealthy means that work waits and nothing
    completes; problems lists that and lesser faults."""
    tallies, now = backlog.tallies(call.tx, call.reach), call.tx.now()
    jobs, vectors = JobCounts.of(tallies), EmbeddingState.of(call, tallies)
    workers = len(presence.living_workers(call.tx))
    waited = _longest_wait(tallies, now)
    successes = [t.last_finished_at for t in tallies if t.status == JobStatus.SUCCEEDED]
    last_success = max(filter(None, successes), default=None)

    problems = []
    if not workers and (jobs.queued or jobs.running):
        problems.append("Jobs are waiting and no worker is running. Start `teamlore worker`.")
    elif waited and waited > STALLED_SECONDS:
        quiet = (now - last_success).total_seconds() if last_success else waited
        if quiet > STALLED_SECONDS:
            problems.append(f"Jobs are waiting and none has completed for {duration(quiet)}.")
    healthy = not problems
    if vectors.reason:
        problems.append(f"{vectors.reason} Search uses keywords alone.")
    problems += (
        f"{counted(count, 'job')} parked: {reason}"
        for reason, count in (backlog.parked_reasons(call.tx, call.reach) if jobs.parked else [])
        if reason != vectors.reason
    )
    if jobs.failed:
        problems.append(
            f"{counted(jobs.failed, 'job')} failed. See `teamlore jobs --status failed`."
        )
    undistilled = select(func.count()).where(HAS_UNDISTILLED, Session.scope_id.in_(call.reach))
    return StatusReport(
        healthy=healthy,
        problems=problems,
        version=__version__,
        mode="embedded" if call.settings.embedded else "team",
        workers=workers,
        jobs=jobs,
        queues=[QueueState.among(tallies, queue, now) for queue in QUEUES],
        oldest_queued_seconds=waited,
        last_success_at=last_success,
        undistilled_sessions=call.tx.scalar(undistilled) or 0,
        embeddings=vectors,
        distiller=model.name if (model := chat_model(call.settings, "distill")) else "rules",
        spend=Spend(
            today_usd=call.spent(budgets.DAY),
            month_usd=call.spent(budgets.MONTH),
        ),
    )


class ConnectionInfo(Shape):
    mode: str = "http-server"
    access_mode: str = "server-process"
    access_path: str
    summary: str

    @classmethod
    def of(cls, call: Call) -> Self:
        kind = "embedded" if call.settings.embedded else "team"
        return cls(access_path=call.via, summary=f"The {kind} gateway, as {call.principal.name}.")


class Aliases(Shape):
    count: int
    aliases: list[dict[str, str]]

    @classmethod
    def of(cls, call: Call) -> Self:
        listed = [
            {"scopeType": new.partition(":")[0], "from": _key(old), "to": _key(new)}
            for old, new in call.aliases.items()
            if call.principal.has_every_scope or new in call.principal.scopes
        ]
        return cls(count=len(listed), aliases=listed)


def _key(name: str) -> str:
    return name.partition(":")[2]


class DbInfo(Shape):
    version: str
    storage_mode: str
    connection: ConnectionInfo
    tables: dict[str, int]
    embeddings: EmbeddingState
    raw_retention: dict[str, float | None]
    scope_aliases: Aliases


@operation(Capability.READ, EVERYONE)
def db_info(call: Call, request: Request) -> DbInfo:
    """Which store you are talking to, how much it holds, and whether embeddings are current."""
    counted_by = {
        "scopes": (func.count(), Scope.id),
        "sessions": (func.count(), Session.scope_id),
        "rawEvents": (func.sum(Session.last_seq), Session.scope_id),
        "checkpoints": (func.count(), Checkpoint.scope_id),
        "memories": (func.count(), Memory.scope_id),
        "memoryCandidates": (func.count(), Proposal.scope_id),
        "jobs": (func.count(), Job.scope_id),
    }
    return DbInfo(
        version=__version__,
        storage_mode=call.backend.database.engine.name,
        connection=ConnectionInfo.of(call),
        tables={
            name: int(call.tx.scalar(select(count).where(scope_id.in_(call.reach))) or 0)
            for name, (count, scope_id) in counted_by.items()
        },
        embeddings=EmbeddingState.of(call, backlog.tallies(call.tx, call.reach)),
        raw_retention={"ttlDays": call.settings.raw_ttl_days},
        scope_aliases=Aliases.of(call),
    )


@operation(Capability.OPERATOR, OPERATOR)
def get_runtime_settings(call: Call, request: Request) -> dict[str, Any]:
    """The gateway's settings. Of a key, password or address, only whether it is set."""
    call.principal.require_every_scope()
    hidden = ("_url", "_base", "_key", "_token", "_password", "home")
    return {
        to_camel(name): value is not None if name.endswith(hidden) else value
        for name, value in call.settings.model_dump(mode="json").items()
    }


@operation(Capability.OPERATOR, OPERATOR)
def diagnose(call: Call, request: Request) -> list[Finding]:
    """Check the database, Redis, Qdrant, models and workers, and say how to mend each fault."""
    call.principal.require_every_scope()
    return diagnosis.diagnose(call.settings)
