"""Find and delete the vectors and embedding jobs that nothing needs."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.admin import vector_inventory
from teamlore.admin.vector_inventory import Artifact, Deleted, Inventory, VectorKey
from teamlore.common.inert import constant
from teamlore.common.shapes import Shape
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import FOR_OPERATORS, operation

_CURSOR_KIND = "vectors"
# Sorts before every real key, so a cursor after it means the first page.
_START_KEY = VectorKey(model="", content_hash="")
_NO_STRAY_VECTORS = constant("It is empty. The vector index follows SQL by itself.")
_NOTHING_TO_REINDEX = constant("It is empty. A text is queued for embedding when it changes.")


class TakeInventory(Scoped):
    scan_limit: Annotated[int, Field(ge=1, le=50_000)] = 5_000
    completed_job_retention_days: Annotated[float, Field(ge=0, le=36_500)] = 30
    cursor: Annotated[str, Field(max_length=1_000)] | None = None


class CurrentModel(Shape):
    model: str | None


class Eligible(Shape):
    artifacts: int
    jobs: int
    total: int


# A warning that a large share of the vectors belong to a model that is no longer configured.
class RetiredRisk(Shape):
    code: str = "mass_retired"
    share: float


class InventoryView(Shape):
    current: CurrentModel
    eligible: Eligible
    by_reason: dict[str, int]
    artifacts: list[Artifact]
    vector_only_source_ids: Annotated[list[str], _NO_STRAY_VECTORS] = Field(default_factory=list)
    jobs: list[Name]
    processing_jobs: int
    retired_risk: RetiredRisk | None
    next_cursor: str | None


@operation(Capability.READ, FOR_OPERATORS)
def embedding_inventory(call: Call, request: TakeInventory) -> InventoryView:
    """Which stored vectors and old embedding jobs could be deleted, and why. Follow nextCursor
    until it is null. Vectors of no known text show only with no scope given."""
    return _view(call, _take_inventory(call, request))


class PruneArtifacts(TakeInventory):
    dry_run: bool = True
    batch_size: Annotated[int, Field(ge=1, le=500)] = 100
    force: bool = Field(False, description="Even while embedding jobs are running.")
    include_retired: bool = False
    confirm_mass_retired: bool = False
    include_inventory: bool = False


class PruningPlan(Shape):
    artifacts: list[Artifact]
    vector_only: Annotated[list[str], _NO_STRAY_VECTORS] = Field(default_factory=list)
    jobs: list[str]
    total: int


class DeletedCounts(Shape):
    vectors: int
    index_rows: int = Field(description="The same as vectors, which have no separate index rows.")
    jobs: int


class Pruning(Shape):
    dry_run: bool
    plan: PruningPlan
    deleted: DeletedCounts
    blocked: bool
    blocked_reason: str | None
    blocked_retry: bool
    needs_rescan: bool
    next_cursor: str | None
    retired_risk: RetiredRisk | None
    reindex_suggested_source_ids: Annotated[list[str], _NOTHING_TO_REINDEX] = Field(
        default_factory=list
    )
    inventory: InventoryView | None


@operation(Capability.OPERATOR, FOR_OPERATORS)
def prune_embedding_artifacts(call: Call, request: PruneArtifacts) -> Pruning:
    """Delete one batch of what embedding_inventory lists. A dry run unless dryRun is false. Repeat
    with nextCursor until it is null."""
    inventory = _take_inventory(call, request)
    batch = vector_inventory.next_batch(
        inventory, request.batch_size, include_retired=request.include_retired
    )
    refusal = None
    deleted = Deleted(vectors=0, jobs=0)
    if not request.dry_run:
        refusal = vector_inventory.reason_to_refuse(
            inventory,
            force=request.force,
            include_retired=request.include_retired,
            confirm_mass_retired=request.confirm_mass_retired,
        )
        if refusal is None:
            deleted = vector_inventory.delete_batch(call.tx, batch)

    view = _view(call, inventory)
    is_blocked = refusal is not None
    needs_rescan = batch.has_more and not request.dry_run
    next_cursor = view.next_cursor
    if is_blocked or needs_rescan:
        # This page still has something to delete, so return its own cursor again.
        next_cursor = request.cursor or _cursor_after(_START_KEY)
    total = len(batch.artifacts) + len(batch.job_ids)
    return Pruning(
        dry_run=request.dry_run,
        plan=PruningPlan(artifacts=batch.artifacts, jobs=batch.job_ids, total=total),
        deleted=DeletedCounts(
            vectors=deleted.vectors, index_rows=deleted.vectors, jobs=deleted.jobs
        ),
        blocked=is_blocked,
        blocked_reason=refusal,
        blocked_retry=is_blocked,
        needs_rescan=needs_rescan,
        next_cursor=next_cursor,
        retired_risk=view.retired_risk,
        inventory=view if request.include_inventory else None,
    )


def _take_inventory(call: Call, request: TakeInventory) -> Inventory:
    after = decode_cursor(request.cursor, _CURSOR_KIND, _parse_key) if request.cursor else None
    return vector_inventory.take_inventory(
        call.tx,
        call.named_or_visible_scope_ids(request),
        whole_store=call.principal.has_every_scope and not request.names_a_scope,
        after=after,
        limit=request.scan_limit,
        job_retention=timedelta(days=request.completed_job_retention_days),
    )


def _view(call: Call, inventory: Inventory) -> InventoryView:
    by_reason = inventory.count_by_reason()
    share = inventory.mass_retired_share
    last_key = inventory.continue_after
    current_model = call.settings.embedding_model if call.settings.embeds else None
    return InventoryView(
        current=CurrentModel(model=current_model),
        eligible=Eligible(
            artifacts=len(inventory.artifacts),
            jobs=len(inventory.old_job_ids),
            total=by_reason.total(),
        ),
        by_reason=by_reason,
        artifacts=inventory.artifacts,
        jobs=inventory.old_job_ids,
        processing_jobs=inventory.running_jobs,
        retired_risk=RetiredRisk(share=share) if share else None,
        next_cursor=_cursor_after(last_key) if last_key else None,
    )


def _cursor_after(key: VectorKey) -> str:
    return encode_cursor(_CURSOR_KIND, f"{key.model} {key.content_hash}")


def _parse_key(text: str) -> VectorKey:
    model, content_hash = text.rsplit(" ", 1)
    return VectorKey(model, content_hash)
