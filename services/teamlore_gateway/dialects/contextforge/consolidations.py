"""Summarise the checkpoints of a repo, or of one session (a "thread"), in a time window."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from teamlore.access.principal import Capability
from teamlore.checkpoints import consolidation, store
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict
from teamlore.jobs import ledger
from teamlore.jobs.models import JobStatus, Lane
from teamlore.jobs.payloads import Consolidate
from teamlore_gateway.arguments import Count, Moment, Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import CheckpointView

# These keep `day` far from the limits of Python's dates, so that date arithmetic cannot overflow.
_MIN_YEAR = 1000
_MAX_YEAR = 9000

Readiness = Literal["ready", "already_exists", "below_min_checkpoints"]


class Window(Scoped):
    target: Literal["repo", "thread"] | None = Field(None, description="thread, given a sessionId.")
    session_id: Name | None = None
    window_kind: Literal["daily", "weekly", "custom"] | None = None
    day: date | None = Field(None, description="In UTC. The last day of a week. Default: today.")
    covers_from: Moment | None = None
    covers_to: Moment | None = None
    min_checkpoints: Count = consolidation.MIN_CHECKPOINTS
    max_checkpoints: Annotated[int, Field(ge=1, le=1_000)] = 100
    max_chars: Annotated[int, Field(ge=200, le=200_000)] = 20_000

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.target == "thread" and not self.session_id:
            raise ValueError("A thread needs its sessionId")
        is_custom = self.window_kind == "custom" or self.covers_from or self.covers_to
        if is_custom and not self._has_custom_span():
            raise ValueError("A custom window needs coversFrom, and a later coversTo")
        if self.day and not _MIN_YEAR <= self.day.year <= _MAX_YEAR:
            raise ValueError(f"The year must be between {_MIN_YEAR} and {_MAX_YEAR}")
        return self

    def _has_custom_span(self) -> bool:
        if self.covers_from is None or self.covers_to is None:
            return False
        return self.covers_from < self.covers_to

    def payload(self, today: date) -> Consolidate:
        """Build the job's payload. A daily or weekly window ends at the end of `day`."""
        end = consolidation.start_of(self.day or today) + consolidation.DAY
        length = consolidation.WEEK if self.window_kind == "weekly" else consolidation.DAY
        start = end - length
        return Consolidate(
            session_id=None if self.target == "repo" else self.session_id,
            covers_from=self.covers_from or start,
            covers_to=self.covers_to or end,
            max_checkpoints=self.max_checkpoints,
            max_chars=self.max_chars,
        )


class Item(Shape):
    target: str
    session_id: str | None
    covers_from: Moment
    covers_to: Moment
    eligible: bool
    reason: Readiness
    source_checkpoint_ids: list[str]
    existing_checkpoint_id: str | None


class DueConsolidations(Shape):
    count: int
    items: list[Item]


@operation(Capability.READ, FOR_OPERATORS)
def list_due_consolidations(call: Call, request: Window) -> DueConsolidations:
    """Whether a window has enough checkpoints to consolidate. It changes nothing."""
    window = request.payload(call.tx.now().date())
    item = _assess(call, request, window)
    return DueConsolidations(count=1 if item.eligible else 0, items=[item])


class ProcessConsolidations(Window):
    dry_run: bool = False


class Consolidated(Shape):
    dry_run: bool
    items: list[Item]
    created: int = 0
    skipped: int = 0
    checkpoint: CheckpointView | None = None
    job_id: str | None = None


@operation(Capability.WRITE, FOR_OPERATORS)
async def process_consolidations(call: Call, request: ProcessConsolidations) -> Consolidated:
    """Summarise a window's checkpoints as one, once. Finished days are done without this."""
    window = request.payload(call.tx.now().date())
    item = _assess(call, request, window)
    if not item.eligible:
        return Consolidated(dry_run=request.dry_run, items=[item], skipped=1)
    if request.dry_run:
        return Consolidated(dry_run=True, items=[item])

    scope = call.writable_scope(request)
    job = consolidation.submit(call.tx, scope.id, window, Lane.LIVE)
    # `submit` may return an earlier job for the same window. Retry it if it failed or was parked.
    ledger.retry(call.tx, job)
    job = await call.wait_for(job.id)
    if job.status == JobStatus.FAILED:
        cause = job.error.get("message", "") if job.error else ""
        raise Conflict(f"Job {job.id} failed. {cause}", code="consolidation_failed")

    result = Consolidated(dry_run=False, items=[item], job_id=job.id)
    if checkpoint := store.result_of(call.tx, job):
        result.created = 1
        result.checkpoint = CheckpointView.of(call.tx, checkpoint)
    return result


def _assess(call: Call, request: Window, window: Consolidate) -> Item:
    """Say whether a window is ready to be consolidated, and from which checkpoints."""
    scope_id = call.scope_id(request)
    sources = consolidation.sources(call.tx, scope_id, window)
    existing = consolidation.existing(call.tx, scope_id, window)
    reason: Readiness
    if existing:
        reason = "already_exists"
    elif len(sources) < request.min_checkpoints:
        reason = "below_min_checkpoints"
    else:
        reason = "ready"
    return Item(
        target="thread" if window.session_id else "repo",
        session_id=window.session_id,
        covers_from=window.covers_from,
        covers_to=window.covers_to,
        eligible=reason == "ready",
        reason=reason,
        source_checkpoint_ids=[checkpoint.uuid for checkpoint in sources],
        existing_checkpoint_id=existing.uuid if existing else None,
    )
