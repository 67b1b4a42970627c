"""What was spent on providers."""

import math
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field
from sqlalchemy import ColumnElement, func, select

from teamlore.access.principal import Capability
from teamlore.common.money import usd
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import Session
from teamlore.jobs.kinds import Distill
from teamlore.jobs.models import Job, JobStatus
from teamlore.scopes.models import Scope
from teamlore.spend.models import Outcome, ProviderCall
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, OPERATOR, operation
from teamlore_gateway.views import Record, session_name

_GROUPS: dict[str, Any] = {
    "day": ProviderCall.day,
    "repo": Scope.key,
    "person": ProviderCall.author,
    "model": ProviderCall.model,
    "kind": ProviderCall.kind,
}
_SUMS = (
    func.count(),
    func.sum(ProviderCall.input_tokens),
    func.sum(ProviderCall.output_tokens),
    func.sum(ProviderCall.cost),
    func.sum(ProviderCall.cost).filter(ProviderCall.outcome != Outcome.SETTLED),
)
_RUNS_LISTED = 100


class Totals(Shape):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    assumed_usd: float = Field(description="The part that is a worst case, and not a report.")

    @classmethod
    def of(cls, sums: Any, **more: Any) -> Self:
        calls, given, made, cost, assumed = sums
        return cls(
            calls=calls,
            input_tokens=int(given or 0),
            output_tokens=int(made or 0),
            cost_usd=usd(cost),
            assumed_usd=usd(assumed),
            **more,
        )


class UsageFilter(Scoped):
    since: date | None = None
    until: date | None = None
    session_id: Name | None = None
    batch_id: Name | None = None

    def conditions(self, call: Call) -> list[ColumnElement[bool]]:
        found = [call.in_reach(ProviderCall.scope_id, self)]
        if self.since:
            found.append(ProviderCall.day >= self.since.isoformat())
        if self.until:
            found.append(ProviderCall.day <= self.until.isoformat())
        if self.session_id:
            named = select(Session.id).where(Session.external_id == self.session_id)
            found.append(ProviderCall.session_id.in_(named))
        if self.batch_id:
            found.append(ProviderCall.batch_id == self.batch_id)
        return found


class UsageEvent(Record):
    provider: str
    model: str
    kind: str
    session_id: str | None
    job_id: str | None
    batch_id: str | None
    author: str | None
    outcome: str
    error_code: str | None
    input_tokens: int
    output_tokens: int
    cost_usd: float

    @classmethod
    def of(cls, tx: Tx, row: ProviderCall) -> Self:
        session = session_name(tx, row.session_id)
        return cls._from(
            tx, row, row.scope_id, id=str(row.id), session_id=session, cost_usd=usd(row.cost)
        )


class ListUsage(Paged, UsageFilter):
    pass


@operation(Capability.READ, OPERATOR)
def list_llm_usage_events(call: Call, request: ListUsage) -> list[UsageEvent] | Page[UsageEvent]:
    """Each provider call with its tokens, cost and outcome, newest first."""
    return paginate(
        call.tx,
        request,
        "llm_usage_events",
        select(ProviderCall).where(*request.conditions(call)),
        lambda row: UsageEvent.of(call.tx, row),
        by=ProviderCall.id,
        descending=True,
    )


class RollupRequest(UsageFilter):
    group_by: Literal["day", "repo", "person", "model", "kind"] = "day"


class Group(Totals):
    key: str | None


class Rollup(Shape):
    group_by: str
    groups: list[Group]
    totals: Totals


@operation(Capability.READ, OPERATOR)
def llm_usage_rollup(call: Call, request: RollupRequest) -> Rollup:
    """Provider usage summed by day, repo, person, model or kind of job."""
    sums = select(*_SUMS).select_from(ProviderCall).join(Scope).where(*request.conditions(call))
    key = _GROUPS[request.group_by]
    rows = call.tx.execute(sums.add_columns(key).group_by(key).order_by(key.nulls_last()))
    return Rollup(
        group_by=request.group_by,
        groups=[Group.of(row[:-1], key=row[-1]) for row in rows],
        totals=Totals.of(call.tx.execute(sums).one()),
    )


class DistillUsageRequest(Scoped):
    session_id: Name
    chars_per_token: Annotated[float, Field(ge=0.1, le=100)] = 4


class DistillRun(Shape):
    job_id: str
    status: str
    checkpoint_id: str | None
    actual_usage: Totals


class DistillTotals(Shape):
    runs: int
    succeeded: int
    failed: int
    estimated_input_tokens: int
    actual_usage: Totals


class DistillUsage(Shape):
    totals: DistillTotals
    runs: list[DistillRun]


@operation(Capability.READ, AGENT)
def distill_usage(call: Call, request: DistillUsageRequest) -> DistillUsage:
    """What distilling a session has cost: the totals and its newest runs."""
    session = call.find_session(request, request.session_id)
    session_ids = [session.id] if session else []
    jobs = call.tx.execute(
        select(Job.id, Job.status, Job.checkpoint_id)
        .where(Job.session_id.in_(session_ids), Job.kind == Distill.kind)
        .order_by(Job.id.desc())
    ).all()
    sums = select(*_SUMS).where(
        ProviderCall.session_id.in_(session_ids), ProviderCall.kind == Distill.kind
    )
    by_job = {
        row[-1]: row[:-1]
        for row in call.tx.execute(
            sums.add_columns(ProviderCall.job_id).group_by(ProviderCall.job_id)
        )
    }
    chars = session.distilled_chars if session else 0
    return DistillUsage(
        totals=DistillTotals(
            runs=len(jobs),
            succeeded=sum(job.status == JobStatus.SUCCEEDED for job in jobs),
            failed=sum(job.status == JobStatus.FAILED for job in jobs),
            estimated_input_tokens=math.ceil(chars / request.chars_per_token),
            actual_usage=Totals.of(call.tx.execute(sums).one()),
        ),
        runs=[
            DistillRun(
                job_id=job_id,
                status=status,
                checkpoint_id=checkpoint_id,
                actual_usage=Totals.of(by_job.get(job_id, [0] * len(_SUMS))),
            )
            for job_id, status, checkpoint_id in jobs[:_RUNS_LISTED]
        ],
    )
