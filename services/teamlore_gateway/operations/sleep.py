"""Run a sleep cycle, see what it did, and undo it."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Self

from pydantic import AwareDatetime, Field

from teamlore.access.principal import Capability
from teamlore.common.money import usd
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import JobStatus
from teamlore.jobs.payloads import Sleep
from teamlore.sleep import change_reports, gone_files, phases, reports, scheduling, undo
from teamlore.sleep.models import ChangeKind, Cycle, Tally
from teamlore.sleep.steps import DEFAULT_OPTIONS
from teamlore_gateway.arguments import ChangeOfSeen, Count, Name, Scoped, Share
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of_views
from teamlore_gateway.registry import FOR_OPERATORS, FOR_REVIEWERS, ONLY_IN_ALL, operation
from teamlore_gateway.views import MemoryView

MAX_TOKEN_BUDGET = 200_000
_MAX_CHANGES_SHOWN = 100
_MAX_LESSONS_RETIRED = 1_000
# A dry run blocks the scope's writers, so it must end before the database times them out.
_MAX_DRY_RUN_SECONDS = 10
_COUNTS_SHOWN: tuple[Tally | ChangeKind, ...] = (
    Tally.HOT_ROWS,
    Tally.SCORED,
    Tally.GRADUATED,
    Tally.FLAGGED,
    Tally.EDGES_ENDED,
    *ChangeKind,
)


class ChangeView(Shape):
    id: int
    action: str
    reason: str
    subject: str
    other: str | None
    diff: str | None
    other_text: str | None = Field(description="What the memory that took its place said.")
    undone: bool

    @classmethod
    def of(cls, report: change_reports.ChangeReport) -> Self:
        change = report.change
        return cls(
            id=change.id,
            action=change.kind,
            reason=change.reason,
            subject=report.subject or "(purged)",
            other=report.other,
            diff=report.diff,
            other_text=report.other_text,
            undone=change.undone_at is not None,
        )


class CycleView(Shape):
    id: int | None = None
    job_id: str | None = None
    status: str
    started_at: datetime | None = None
    finished_at: datetime | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    weights: dict[str, float] | None = None
    changes: list[ChangeView] = Field(
        default_factory=list, description=f"The first {_MAX_CHANGES_SHOWN}."
    )
    can_undo: bool = False
    skipped: list[str] = Field(default_factory=list)
    tokens_used: int = 0
    cost_usd: float = 0

    @classmethod
    def of(cls, tx: Tx, cycle: Cycle) -> Self:
        return cls.of_each(tx, [cycle])[0]

    @classmethod
    def of_each(cls, tx: Tx, cycles: Sequence[Cycle], changes_offset: int = 0) -> list[Self]:
        statuses = reports.statuses(tx, cycles)
        spending = reports.spending(tx, cycles)
        changes = change_reports.first_of_each(tx, cycles, _MAX_CHANGES_SHOWN, changes_offset)
        undoable_ids = undo.ids_of_undoable(tx, cycles)
        return [
            cls(
                id=cycle.id,
                job_id=cycle.job_id,
                status=statuses[cycle.id],
                started_at=cycle.started_at,
                finished_at=cycle.finished_at,
                counts={counter.value: cycle.count_of(counter) for counter in _COUNTS_SHOWN},
                weights=cycle.notes.get("weights"),
                changes=[ChangeView.of(report) for report in changes[cycle.id]],
                can_undo=cycle.id in undoable_ids,
                skipped=cycle.skipped,
                tokens_used=spending[cycle.id].tokens,
                cost_usd=usd(spending[cycle.id].cost_nanos),
            )
            for cycle in cycles
        ]


class RunSleep(Scoped):
    dry_run: bool = False
    token_budget: Annotated[int, Field(ge=0, le=MAX_TOKEN_BUDGET)] = DEFAULT_OPTIONS.token_budget
    eviction_threshold: Share = DEFAULT_OPTIONS.eviction_threshold
    revision_threshold: Share = DEFAULT_OPTIONS.revision_threshold
    include_reflection: bool = DEFAULT_OPTIONS.include_reflection


@operation(Capability.WRITE, FOR_OPERATORS)
async def sleep(call: Call, request: RunSleep) -> CycleView:
    """Run a sleep cycle on a scope now: score, evict, merge, supersede, maintain the graph and
    reflect. Scopes also sleep by themselves when idle."""
    options = Sleep(
        token_budget=request.token_budget,
        eviction_threshold=request.eviction_threshold,
        revision_threshold=request.revision_threshold,
        include_reflection=request.include_reflection,
    )
    return await run_cycle(call, request, options, dry_run=request.dry_run)


async def run_cycle(
    call: Call, scoped: Scoped, options: Sleep, *, dry_run: bool = False
) -> CycleView:
    """Queue a cycle, wait until it ends or the call times out, and report its progress."""
    scope = call.find_scope(scoped)
    if scope is None:
        return CycleView(status=reports.COMPLETE, skipped=["Everything: nothing is stored yet."])
    if dry_run:
        return _dry_run(call, scope.id, options)

    # Wait out an earlier cycle. It has other options, and may miss what the caller just wrote.
    if earlier_job := scheduling.unfinished_job(call.tx, scope.id):
        await call.wait_for(earlier_job.id)
        call.reopen_for_writing()
    job_options = JobOptions(submitted_by=call.principal.name)
    job = scheduling.submit(call.tx, scope.id, options, job_options)
    cycle = await wait_for_cycle(call, job.id)
    if cycle is None:
        return CycleView(job_id=job.id, status=JobStatus.QUEUED)
    return CycleView.of(call.tx, cycle)


def _dry_run(call: Call, scope_id: int, options: Sleep) -> CycleView:
    cycle = phases.dry_run_cycle(call.tx, scope_id, options, _MAX_DRY_RUN_SECONDS)
    view = CycleView.of(call.tx, cycle)
    call.discard()
    # The cycle was rolled back, so its ids refer to nothing.
    view.id = None
    view.job_id = None
    view.status = "dry_run"
    view.can_undo = False
    return view


async def wait_for_cycle(call: Call, job_id: str) -> Cycle | None:
    """Wait for a job, and return its cycle, finished or not. Return None if it has not begun."""
    job = await call.wait_for(job_id)
    if job.status == JobStatus.FAILED:
        message = (job.error or {}).get("message")
        raise Conflict(f"Job {job.id} failed. {message}", code="job_failed")
    return phases.cycle_of_job(call.tx, job.id)


class ListCycles(ScopedPageRequest):
    changes_offset: Annotated[int, Field(ge=0, lt=10**9)] = Field(
        0, description="How many of each cycle's changes to pass over."
    )


@operation(Capability.READ, FOR_OPERATORS)
def list_sleep_cycles(call: Call, request: ListCycles) -> list[CycleView] | Page[CycleView]:
    """A scope's cycles, newest first, with what each changed and cost."""
    cycles = reports.whole_cycles(call.scope_ids(request))
    views = partial(CycleView.of_each, changes_offset=request.changes_offset)
    return page_of_views(call.tx, request, "cycles", cycles, views)


class UndoSleep(Scoped):
    cycle_id: Count


class UndoSleepResult(Shape):
    undone: int
    changed_since: int


@operation(Capability.WRITE, FOR_OPERATORS)
def undo_sleep(call: Call, request: UndoSleep) -> UndoSleepResult:
    """Take back a cycle's changes, except to memories that have changed since."""
    cycle = reports.get_cycle(call.tx, call.scope_ids(request), request.cycle_id)
    counts = undo.undo_cycle(call.tx, cycle, call.principal)
    return UndoSleepResult(undone=counts.undone, changed_since=counts.changed_since)


class RetireLessons(Scoped):
    gone_since: dict[Name, AwareDatetime] = Field(
        max_length=_MAX_LESSONS_RETIRED,
        description="By a lesson's key: when the last of its files left the default branch.",
    )


class RetiredLessons(Shape):
    keys: list[str]
    # For `undo_sleep`. None if nothing was retired.
    cycle_id: int | None


@operation(Capability.WRITE, ONLY_IN_ALL)
def retire_lessons(call: Call, request: RetireLessons) -> RetiredLessons:
    """Retire derived lessons whose files are all gone, as `teamlore stale --propose` found. Any
    other memory is left as it is."""
    scope = call.writable_scope(request)
    keys, cycle = gone_files.retire(call.tx, scope.id, request.gone_since)
    return RetiredLessons(keys=keys, cycle_id=cycle.id if cycle else None)


class RevertMemory(ChangeOfSeen):
    key: Name
    version: Count | None = Field(None, description="Default: the one before the current.")


@operation(Capability.WRITE, FOR_REVIEWERS)
def revert_memory(call: Call, request: RevertMemory) -> MemoryView:
    """Undo a change to a memory, or restore a cold or deactivated one, as a new version."""
    memory = call.memory(request, request.key, request.seen_version)
    version = request.version or memory.version - 1
    reverted = undo.revert(call.tx, memory, version, call.principal)
    return MemoryView.of(call.tx, reverted)
