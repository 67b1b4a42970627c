"""Find cycles, and tell what each one changed and cost."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.common.text import difference, shorten
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import NotFound
from teamlore.graph.models import Entity, Relation
from teamlore.jobs.models import Job, JobStatus
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.scopes.models import ScopeIds
from teamlore.sleep.models import Change, ChangeKind, Cycle
from teamlore.spend.models import Outcome, ProviderCall

COMPLETE = "complete"
_MAX_DIFF_CHARS = 2_000


class Spend(NamedTuple):
    tokens: int
    cost_nanos: int


def whole_cycles(scope_ids: ScopeIds) -> Listing[Cycle]:
    """List the full sleep cycles, newest first, without those that only consolidate or reflect."""
    statement = select(Cycle).where(Cycle.scope_id.in_(scope_ids), Cycle.plan == "sleep")
    return Listing(statement, by=Cycle.id, descending=True)


def get_cycle(tx: Tx, scope_ids: ScopeIds, cycle_id: int) -> Cycle:
    cycle = tx.scalar(select(Cycle).where(Cycle.id == cycle_id, Cycle.scope_id.in_(scope_ids)))
    if cycle is None:
        raise NotFound("This scope has no such cycle.", code="cycle_not_found")
    return cycle


def status_of(tx: Tx, cycle: Cycle) -> str:
    """Return `COMPLETE` or, for a cycle that has not finished, the status of its job."""
    if cycle.finished_at is not None:
        return COMPLETE
    job_status = tx.scalar(select(Job.status).filter_by(id=cycle.job_id))
    # A missing job was cancelled: old cancelled jobs are pruned, and failed ones are kept.
    return job_status or JobStatus.CANCELLED.value


def spend_of(tx: Tx, cycle: Cycle) -> Spend:
    """Add up the cycle's calls to a model."""
    totals = select(
        func.sum(ProviderCall.input_tokens + ProviderCall.output_tokens),
        func.sum(ProviderCall.cost),
    ).where(
        ProviderCall.job_id == cycle.job_id,
        ProviderCall.day >= f"{cycle.started_at:%Y-%m-%d}",
        ProviderCall.outcome != Outcome.RELEASED,
    )
    tokens, cost = tx.execute(totals).one()
    return Spend(int(tokens or 0), int(cost or 0))


def first_changes(tx: Tx, cycle: Cycle, limit: int) -> Sequence[Change]:
    statement = select(Change).filter_by(cycle_id=cycle.id).order_by(Change.id)
    return tx.scalars(statement.limit(limit)).all()


def name_of(tx: Tx, change: Change, row_id: int | None) -> str | None:
    """Name the row that is the change's `subject_id` or `other_id`. A purged row gives None."""
    if row_id is None:
        return None
    if change.kind == ChangeKind.ENDED_RELATION:
        relation = tx.get(Relation, row_id)
        return relation.phrase if relation else None
    if change.kind == ChangeKind.MERGED_ENTITY:
        return tx.scalar(select(Entity.name).where(Entity.id == row_id))
    return tx.scalar(select(Memory.key).where(Memory.id == row_id))


def diff_of(tx: Tx, change: Change) -> str | None:
    """Show the lines that a change took from a memory or added to it, if it wrote a version."""
    if change.version is None:
        return None
    before = _active_text(tx, change.subject_id, change.version - 1)
    after = _active_text(tx, change.subject_id, change.version)
    lines = [line for line in difference(before, after).splitlines() if _is_worth_showing(line)]
    return shorten("\n".join(lines), _MAX_DIFF_CHARS)


def _active_text(tx: Tx, memory_id: int, version_number: int) -> str:
    """Return a version's text, or "" if the version is missing or not active."""
    version = tx.get(MemoryVersion, (memory_id, version_number))
    if version is None or version.status != ACTIVE:
        return ""
    return version.content


def _is_worth_showing(diff_line: str) -> bool:
    is_unchanged = diff_line.startswith(" ")
    text = diff_line[1:]
    is_blank_or_separator = not text.strip("-")
    return not is_unchanged and not is_blank_or_separator
