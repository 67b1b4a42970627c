"""Summaries of a thread's or a repo's checkpoints over a window of time."""

from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints import consolidation
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Consolidate
from teamlore.jobs.models import JobStatus, Lane
from teamlore_gateway.arguments import Count, Moment, Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation
from teamlore_gateway.views import CheckpointView


class Window(Scoped):
    target: Literal["repo", "thread"] | None = Field(None, description="thread, given a sessionId.")
    session_id: Name | None = None
    window_kind: Literal["daily", "weekly", "custom"] | None = None
    day: date | None = Field(None, description="In UTC. The last day of a week. Default: today.")
    covers_from: Moment | None = None
    covers_to: Moment | None = None
    min_checkpoints: Count = consolidation.LEAST_CHECKPOINTS
    max_checkpoints: Annotated[int, Field(ge=1, le=1_000)] = 100
    max_chars: Annotated[int, Field(ge=200, le=200_000)] = 20_000

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.target == "thread" and not self.session_id:
            raise ValueError("A thread needs its sessionId")
        start, end = self.covers_from, self.covers_to
        if (self.window_kind == "custom" or start or end) and not (start and end and start < end):
            raise ValueError("A custom window needs coversFrom, and a later coversTo")
        if self.day and not 1000 <= self.day.year <= 9000:
            raise ValueError("The year must be between 1000 and 9000")
        return self

    def payload(self, today: date) -> Consolidate:
        thread = None if self.target == "repo" else self.session_id
        window = consolidation.day_window(self.day or today, thread)
        earlier = timedelta(days=6 * (self.window_kind == "weekly"))
        window.covers_from = self.covers_from or window.covers_from - earlier
        window.covers_to = self.covers_to or window.covers_to
        window.max_checkpoints, window.max_chars = self.max_checkpoints, self.max_chars
        return window


class Item(Shape):
    target: str
    session_id: str | None
    covers_from: Moment
    covers_to: Moment
    eligible: bool
    reason: Literal["ready", "already_exists", "below_min_checkpoints"]
    source_checkpoint_ids: list[str]
    existing_checkpoint_id: str | None


class DueConsolidations(Shape):
    count: int
    items: list[Item]


@operation(Capability.READ, OPERATOR)
def list_due_consolidations(call: Call, request: Window) -> DueConsolidations:
    """Whether a window has enough checkpoints to consolidate. It changes nothing."""
    item = _item(call, request, request.payload(call.tx.now().date()))
    return DueConsolidations(count=int(item.eligible), items=[item])


class ProcessConsolidations(Window):
    dry_run: bool = False


class Consolidated(Shape):
    dry_run: bool
    items: list[Item]
    created: int = 0
    skipped: int = 0
    checkpoint: CheckpointView | None = None
    job_id: str | None = None


@operation(Capability.WRITE, OPERATOR)
def process_consolidations(call: Call, request: ProcessConsolidations) -> Consolidated:
    """Summarise a window's checkpoints as one, once. Finished days are done without this."""
    window = request.payload(call.tx.now().date())
    item = _item(call, request, window)
    result = Consolidated(dry_run=request.dry_run, items=[item], skipped=int(not item.eligible))
    if item.eligible and not request.dry_run:
        job = consolidation.submit(call.tx, call.writable_scope(request).id, window, Lane.LIVE)
        ledger.retry(call.tx, job)
        if (job := call.wait_for(job.id)).status == JobStatus.FAILED:
            cause = (job.error or {}).get("message", "")
            raise Conflict(f"Job {job.id} failed. {cause}", code="consolidation_failed")
        made = call.tx.scalar(select(Checkpoint).where(Checkpoint.uuid == job.checkpoint_id))
        result.job_id, result.created = job.id, int(made is not None)
        result.checkpoint = CheckpointView.of(call.tx, made) if made else None
    return result


def _item(call: Call, request: Window, window: Consolidate) -> Item:
    scope = call.find_scope(request)
    covered = consolidation.sources(call.tx, scope.id, window) if scope else []
    done = consolidation.existing(call.tx, scope.id, window) if scope else None
    is_enough = len(covered) >= request.min_checkpoints
    return Item(
        target="thread" if window.session_id else "repo",
        session_id=window.session_id,
        covers_from=window.covers_from,
        covers_to=window.covers_to,
        eligible=is_enough and not done,
        reason="already_exists" if done else "ready" if is_enough else "below_min_checkpoints",
        source_checkpoint_ids=[each.uuid for each in covered],
        existing_checkpoint_id=done.uuid if done else None,
    )
