"""Run a sleep cycle, see what it did, and undo it."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field
from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.common.money import usd
from teamlore.common.shapes import Shape
from teamlore.common.text import difference, shorten
from teamlore.db.database import Tx
from teamlore.errors import Conflict, NotFound
from teamlore.graph.models import Entity, Relation
from teamlore.jobs.kinds import Sleep
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import Job, JobStatus
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.sleep import phases, scheduling, undo
from teamlore.sleep.models import Change, ChangeKind, Cycle
from teamlore.spend.models import Outcome, ProviderCall
from teamlore_gateway.arguments import Count, Name, Scoped, Share
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import OPERATOR, REVIEWER, operation
from teamlore_gateway.views import MemoryView

MOST_TOKENS = 200_000
_CHANGES_SHOWN = 100
# Under PostgreSQL's and SQLite's patience with a writer.
_DRY_RUN_SECONDS = 10
_COUNTED = ("hot_rows", "scored", "graduated", "flagged", "edges_ended", *ChangeKind)


class ChangeView(Shape):
    id: int
    action: str
    reason: str
    subject: str
    other: str | None
    diff: str | None
    undone: bool

    @classmethod
    def of(cls, tx: Tx, change: Change) -> Self:
        return cls(
            id=change.id,
            action=change.did,
            reason=change.reason,
            subject=_name(tx, change.did, change.subject_id) or "(purged)",
            other=_name(tx, change.did, change.other_id),
            diff=_diff(tx, change.subject_id, change.version) if change.version else None,
            undone=change.undone_at is not None,
        )


def _name(tx: Tx, did: str, row_id: int | None) -> str | None:
    if did == ChangeKind.ENDED_RELATION:
        relation = tx.get(Relation, row_id or 0)
        return f"{relation.source} {relation.type} {relation.target}" if relation else None
    model, column = (
        (Entity, Entity.name) if did == ChangeKind.MERGED_ENTITY else (Memory, Memory.key)
    )
    return tx.scalar(select(column).where(model.id == row_id))


def _diff(tx: Tx, memory_id: int, version: int) -> str:
    rows = (tx.get(MemoryVersion, (memory_id, each)) for each in (version - 1, version))
    old, new = (row.content if row and row.status == ACTIVE else "" for row in rows)
    changed = [
        line for line in difference(old, new).splitlines() if line[0] != " " and line[1:].strip("-")
    ]
    return shorten("\n".join(changed), 2_000)


class CycleView(Shape):
    id: int | None = None
    job_id: str | None = None
    status: str
    started_at: datetime | None = None
    finished_at: datetime | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    weights: dict[str, float] | None = None
    changes: list[ChangeView] = Field(default_factory=list, description="The first 100.")
    skipped: list[str] = Field(default_factory=list)
    tokens_used: int = 0
    cost_usd: float = 0

    @classmethod
    def of(cls, tx: Tx, cycle: Cycle) -> Self:
        changes = (
            select(Change).filter_by(cycle_id=cycle.id).order_by(Change.id).limit(_CHANGES_SHOWN)
        )
        sums = select(
            func.sum(ProviderCall.input_tokens + ProviderCall.output_tokens),
            func.sum(ProviderCall.cost),
        )
        own = (
            ProviderCall.job_id == cycle.job_id,
            ProviderCall.day >= f"{cycle.started_at:%Y-%m-%d}",
        )
        tokens, cost = tx.execute(sums.where(*own, ProviderCall.outcome != Outcome.RELEASED)).one()
        unfinished = tx.scalar(select(Job.status).filter_by(id=cycle.job_id))
        return cls(
            id=cycle.id,
            job_id=cycle.job_id,
            status="complete" if cycle.finished_at else unfinished or "cancelled",
            started_at=cycle.started_at,
            finished_at=cycle.finished_at,
            counts={name: cycle.counted(name) for name in _COUNTED},
            weights=cycle.state.get("weights"),
            changes=[ChangeView.of(tx, each) for each in tx.scalars(changes).all()],
            skipped=cycle.skipped,
            tokens_used=int(tokens or 0),
            cost_usd=usd(int(cost or 0)),
        )


class RunSleep(Scoped):
    dry_run: bool = False
    token_budget: Annotated[int, Field(ge=0, le=MOST_TOKENS)] = 100_000
    eviction_threshold: Share = 0.1
    revision_threshold: Share = 0.4
    include_reflection: bool = True


@operation(Capability.WRITE, OPERATOR)
def sleep(call: Call, request: RunSleep) -> CycleView:
    """Run a sleep cycle on a scope now: score, evict, merge, supersede, maintain the graph and
    reflect. Scopes also sleep by themselves when idle."""
    options = Sleep(**request.model_dump(include=set(Sleep.model_fields)))
    if (scope := call.find_scope(request)) is None:
        return CycleView(status="complete", skipped=["Everything: the scope holds nothing."])
    if request.dry_run:
        cycle = phases.rehearse(call.tx, scope.id, options, _DRY_RUN_SECONDS)
        view = CycleView.of(call.tx, cycle)
        call.tx.rollback()
        return view.model_copy(update={"id": None, "job_id": None, "status": "dry_run"})
    if earlier := scheduling.under_way(call.tx, scope.id):
        call.wait_for(earlier.id)
        call.reopen()
    job = scheduling.submit(
        call.tx, scope.id, options, JobOptions(submitted_by=call.principal.name)
    )
    done = finished_cycle(call, job)
    return (
        CycleView.of(call.tx, done) if done else CycleView(job_id=job.id, status=JobStatus.QUEUED)
    )


def finished_cycle(call: Call, job: Job) -> Cycle | None:
    """As far as it has got when the wait is over."""
    if (job := call.wait_for(job.id)).status == JobStatus.FAILED:
        raise Conflict(
            f"Job {job.id} failed. {(job.error or {}).get('message')}", code="job_failed"
        )
    return phases.of_job(call.tx, job.id)


@operation(Capability.READ, OPERATOR)
def list_sleep_cycles(call: Call, request: Paged) -> list[CycleView] | Page[CycleView]:
    """A scope's cycles, newest first, with what each changed and cost."""
    found = select(Cycle).where(Cycle.scope_id.in_(call.scope_ids(request)), Cycle.plan == "sleep")
    return paginate(
        call.tx,
        request,
        "cycles",
        found,
        lambda row: CycleView.of(call.tx, row),
        by=Cycle.id,
        descending=True,
    )


class UndoSleep(Scoped):
    cycle_id: Count


@operation(Capability.WRITE, OPERATOR)
def undo_sleep(call: Call, request: UndoSleep) -> dict[str, int]:
    """Take back a cycle's changes, except to memories that have changed since."""
    own = select(Cycle).where(
        Cycle.id == request.cycle_id, Cycle.scope_id.in_(call.scope_ids(request))
    )
    if (cycle := call.tx.scalar(own)) is None:
        raise NotFound("This scope has no such cycle.", code="cycle_not_found")
    memories.lock_scope(call.tx, cycle.scope_id)
    changes = call.tx.scalars(select(Change).filter_by(cycle_id=cycle.id, undone_at=None)).all()
    undone = undo.undo(call.tx, changes, call.principal)
    left = sum(bool(each.version) and each.undone_at is None for each in changes)
    return {"undone": len(undone), "changedSince": left}


class RevertMemory(Scoped):
    key: Name
    version: Count | None = Field(None, description="Default: the one before the current.")


@operation(Capability.WRITE, REVIEWER)
def revert_memory(call: Call, request: RevertMemory) -> MemoryView:
    """Undo a change to a memory, or restore a cold or deactivated one, as a new version."""
    memory = call.memory(request, request.key)
    version = request.version or memory.version - 1
    return MemoryView.of(call.tx, undo.revert(call.tx, memory, version, call.principal))
