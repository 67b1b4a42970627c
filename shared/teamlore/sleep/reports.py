"""Find cycles, and tell how each one stands and what it cost."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import NotFound
from teamlore.jobs.models import Job, JobStatus
from teamlore.scopes.models import ScopeIds
from teamlore.sleep.models import Cycle
from teamlore.spend.models import Outcome, ProviderCall

COMPLETE = "complete"


class Spend(NamedTuple):
    tokens: int = 0
    cost_nanos: int = 0


def whole_cycles(scope_ids: ScopeIds) -> Listing[Cycle]:
    """List the full sleep cycles, newest first, without those that only consolidate or reflect."""
    statement = select(Cycle).where(Cycle.scope_id.in_(scope_ids), Cycle.plan == "sleep")
    return Listing(statement, by=Cycle.id, descending=True)


def get_cycle(tx: Tx, scope_ids: ScopeIds, cycle_id: int) -> Cycle:
    cycle = tx.scalar(select(Cycle).where(Cycle.id == cycle_id, Cycle.scope_id.in_(scope_ids)))
    if cycle is None:
        raise NotFound("This scope has no such cycle.", code="cycle_not_found")
    return cycle


def statuses(tx: Tx, cycles: Sequence[Cycle]) -> dict[int, str]:
    """Map each cycle's id to `COMPLETE` or, if it has not finished, to the status of its job."""
    by_cycle = {cycle.id: COMPLETE for cycle in cycles}
    unfinished = [cycle for cycle in cycles if cycle.finished_at is None]
    if not unfinished:
        return by_cycle
    job_ids = [cycle.job_id for cycle in unfinished]
    jobs = tx.execute(select(Job.id, Job.status).where(Job.id.in_(job_ids)))
    job_statuses = {job.id: job.status for job in jobs}
    for cycle in unfinished:
        # A missing job was cancelled: old cancelled jobs are pruned, and failed ones are kept.
        by_cycle[cycle.id] = job_statuses.get(cycle.job_id, JobStatus.CANCELLED.value)
    return by_cycle


def spending(tx: Tx, cycles: Sequence[Cycle]) -> dict[int, Spend]:
    """Add up each cycle's calls to a model, by the cycle's id."""
    if not cycles:
        return {}
    first_start = min(cycle.started_at for cycle in cycles)
    totals = select(
        ProviderCall.job_id,
        func.sum(ProviderCall.input_tokens + ProviderCall.output_tokens),
        func.sum(ProviderCall.cost),
    ).where(
        ProviderCall.job_id.in_([cycle.job_id for cycle in cycles]),
        ProviderCall.day >= f"{first_start:%Y-%m-%d}",
        ProviderCall.outcome != Outcome.RELEASED,
    )
    rows = tx.execute(totals.group_by(ProviderCall.job_id))
    by_job = {job_id: Spend(int(tokens), int(cost)) for job_id, tokens, cost in rows}
    return {cycle.id: by_job.get(cycle.job_id, Spend()) for cycle in cycles}
