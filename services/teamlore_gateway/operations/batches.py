"""Operations on batches. A batch is a backfill with its own spending cap."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.admin.estimate import Estimate, estimate
from teamlore.checkpoints import batch_progress
from teamlore.common.money import dollars, nanos, usd
from teamlore.common.shapes import Shape
from teamlore.spend import batches, budgets
from teamlore.spend.models import Batch
from teamlore_gateway.arguments import Dollars, Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, PageRequest, page_of_views
from teamlore_gateway.registry import FOR_OPERATORS, operation

# A number of windows, turns or bytes.
WorkSize = Annotated[int, Field(ge=0, le=10**13)]


class BatchView(Shape):
    id: str
    state: batch_progress.State
    reason: str | None
    reason_code: str | None = Field(
        description="`batch_cap` if it waits for its own cap, or else why it has stopped."
    )
    budget_usd: float
    spent_usd: float
    reserved_usd: float = Field(description="The worst case of calls in flight. Not yet spent.")
    repos: list[str] = Field(description="The keys of its repos that this token may read.")
    sessions: int
    sessions_done: int
    turns: int
    turns_done: int
    jobs: dict[str, int]
    created_by: str
    created_at: datetime

    @classmethod
    def of(cls, call: Call, batch: Batch) -> Self:
        return cls.of_each(call, [batch])[0]

    @classmethod
    def of_each(cls, call: Call, chosen: Sequence[Batch]) -> list[Self]:
        tx = call.tx
        repos = batch_progress.repos_of_each(tx, chosen, call.visible_scope_ids)
        progress = batch_progress.of_each(tx, chosen)
        counters = [budgets.batch_counter(batch.id) for batch in chosen]
        amounts = budgets.spent_and_reserved_of_each(tx, counters)
        return [
            cls._build(batch, progress[batch.id], repos[batch.id], *amounts[counter])
            for batch, counter in zip(chosen, counters, strict=True)
        ]

    @classmethod
    def _build(
        cls,
        batch: Batch,
        progress: batch_progress.Progress,
        repos: list[str],
        cost: int,
        reserved: int,
    ) -> Self:
        return cls(
            id=batch.id,
            state=progress.state,
            reason=progress.reason,
            reason_code=progress.reason_code,
            budget_usd=usd(batch.cap),
            spent_usd=usd(cost),
            reserved_usd=usd(reserved),
            repos=repos,
            sessions=progress.sessions,
            sessions_done=progress.sessions_done,
            turns=progress.turns,
            turns_done=progress.turns_done,
            jobs=progress.jobs,
            created_by=batch.created_by,
            created_at=batch.created_at,
        )


class EstimateBatch(Request):
    windows: WorkSize
    turns: WorkSize
    text_bytes: WorkSize
    commit_bytes: WorkSize = 0


@operation(Capability.READ, FOR_OPERATORS)
def estimate_batch(call: Call, request: EstimateBatch) -> Estimate:
    """The expected and worst-case cost of distilling so much text. Calls no provider."""
    return estimate(
        call.settings, request.windows, request.turns, request.text_bytes, request.commit_bytes
    )


class CreateBatch(Request):
    budget_usd: Dollars
    key: Name | None = Field(None, description="The same key continues a batch, with this total.")


@operation(Capability.OPERATOR, FOR_OPERATORS)
def create_batch(call: Call, request: CreateBatch) -> BatchView:
    """Open a backfill with its own cap. Pass its id to append_events and submit_distill_job."""
    batch = batches.start(call.tx, nanos(request.budget_usd), request.key, call.principal.name)
    _record(call, "create_batch", batch)
    return BatchView.of(call, batch)


class ListBatches(PageRequest):
    limit: Annotated[int, Field(ge=1, le=500)] = 20


@operation(Capability.READ, FOR_OPERATORS)
def list_batches(call: Call, request: ListBatches) -> list[BatchView] | Page[BatchView]:
    """Backfills with their progress and spend, newest first."""
    listing = batches.listing(call.principal)
    return page_of_views(
        call.tx, request, "batches", listing, lambda _, rows: BatchView.of_each(call, rows)
    )


class GetBatch(Request):
    batch_id: Name


@operation(Capability.READ, FOR_OPERATORS)
def get_batch(call: Call, request: GetBatch) -> BatchView:
    """A backfill's progress and spend, and why it has stopped if it has."""
    batch = batches.get(call.tx, call.principal, request.batch_id)
    return BatchView.of(call, batch)


class TopUpBatch(GetBatch):
    add_usd: Dollars


@operation(Capability.OPERATOR, FOR_OPERATORS)
def top_up_batch(call: Call, request: TopUpBatch) -> BatchView:
    """Raise a backfill's cap. Its parked jobs go on."""
    batch = batches.get_open(call.tx, call.principal, request.batch_id)
    batches.top_up(call.tx, batch, nanos(request.add_usd))
    _record(call, "top_up_batch", batch)
    return BatchView.of(call, batch)


@operation(Capability.OPERATOR, FOR_OPERATORS)
def cancel_batch(call: Call, request: GetBatch) -> BatchView:
    """Stop distilling a backfill. Its turns stay stored and searchable."""
    batch = batches.get(call.tx, call.principal, request.batch_id)
    batches.cancel(call.tx, batch)
    _record(call, "cancel_batch", batch)
    return BatchView.of(call, batch)


def _record(call: Call, action: str, batch: Batch) -> None:
    subject = f"batch {batch.id}, cap {dollars(usd(batch.cap))}"
    audit_log.record(call.tx, call.principal, action, subject=subject)
