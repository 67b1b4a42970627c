"""Find and delete the vectors and embedding jobs that nothing needs."""

from collections import Counter
from typing import Annotated

from pydantic import Field
from sqlalchemy import delete, func, select

from teamlore.access.principal import Capability
from teamlore.admin import vector_inventory
from teamlore.admin.vector_inventory import RETIRED, Artifact, Position
from teamlore.common.shapes import Shape
from teamlore.db.clock import db_now
from teamlore.jobs.models import Job, JobStatus
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge.embeddings import IS_EMBEDDING
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import OPERATOR, operation

_MASS_SHARE = 0.5
_CURSOR = "vectors"
_START = encode_cursor(_CURSOR, " ")


class TakeInventory(Scoped):
    scan_limit: Annotated[int, Field(ge=1, le=50_000)] = 5_000
    completed_job_retention_days: Annotated[float, Field(ge=0, le=36_500)] = 30
    cursor: Annotated[str, Field(max_length=1_000)] | None = None


class Inventory(Shape):
    current: dict[str, str | None]
    eligible: dict[str, int]
    by_reason: dict[str, int]
    artifacts: list[Artifact]
    # Points follow SQL by themselves, so there never are any.
    vector_only_source_ids: list[str] = Field(default_factory=list)
    jobs: list[Name]
    processing_jobs: int
    retired_risk: dict[str, str | float] | None
    next_cursor: str | None


@operation(Capability.READ, OPERATOR)
def embedding_inventory(call: Call, request: TakeInventory) -> Inventory:
    """Which stored vectors and old embedding jobs could be deleted, and why. Follow nextCursor
    until it is null. Vectors of no known text show only with no scope given."""
    tx, after = call.tx, request.cursor and decode_cursor(request.cursor, _CURSOR, _position)
    whole = call.principal.has_every_scope and not request.names_a_scope
    scope_ids = select(Scope.id).where(call.in_reach(Scope.id, request)).correlate(None)
    rows = vector_inventory.page(tx, after or None, request.scan_limit)
    artifacts = vector_inventory.needless(tx, rows, scope_ids, whole_store=whole)
    own = select(Job.id).where(IS_EMBEDDING, Job.scope_id.in_(scope_ids))
    cutoff = db_now(-request.completed_job_retention_days * 86_400)
    old = own.where(Job.status == JobStatus.SUCCEEDED, Job.finished_at <= cutoff)
    jobs = tx.scalars(old.order_by(Job.id).limit(request.scan_limit)).all()
    reasons = Counter(each.reason for each in artifacts) + Counter(old_completed_job=len(jobs))
    share = vector_inventory.retired_share(tx) if reasons[RETIRED] else 0
    running = own.filter_by(status=JobStatus.RUNNING).with_only_columns(func.count())
    is_full = len(rows) == request.scan_limit
    return Inventory(
        current={"model": call.settings.embedding_model if call.settings.embeds else None},
        eligible={"artifacts": len(artifacts), "jobs": len(jobs), "total": reasons.total()},
        by_reason=reasons,
        artifacts=artifacts,
        jobs=list(jobs),
        processing_jobs=tx.scalar(running) or 0,
        retired_risk={"code": "mass_retired", "share": share} if share >= _MASS_SHARE else None,
        next_cursor=encode_cursor(_CURSOR, " ".join(rows[-1])) if is_full else None,
    )


def _position(text: str) -> Position:
    model, content_hash = text.rsplit(" ", 1)
    return model, content_hash


class PruneArtifacts(TakeInventory):
    dry_run: bool = True
    batch_size: Annotated[int, Field(ge=1, le=500)] = 100
    force: bool = Field(False, description="Even while embedding jobs are running.")
    include_retired: bool = False
    confirm_mass_retired: bool = False
    include_inventory: bool = False


class Pruning(Shape):
    dry_run: bool
    plan: dict[str, list[Artifact] | list[str] | int]
    deleted: dict[str, int]
    blocked: bool
    blocked_reason: str | None
    blocked_retry: bool
    needs_rescan: bool
    next_cursor: str | None
    retired_risk: dict[str, str | float] | None
    # A changed text is embedded as it is written, so none is ever left to do.
    reindex_suggested_source_ids: list[str] = Field(default_factory=list)
    inventory: Inventory | None


@operation(Capability.OPERATOR, OPERATOR)
def prune_embedding_artifacts(call: Call, request: PruneArtifacts) -> Pruning:
    """Delete one batch of what embedding_inventory lists. A dry run unless dryRun is false. Repeat
    with nextCursor until it is null."""
    found = embedding_inventory(call, request)
    wanted = [each for each in found.artifacts if request.include_retired or each.reason != RETIRED]
    artifacts = wanted[: request.batch_size]
    jobs = found.jobs[: request.batch_size - len(artifacts)]
    reason = None
    if found.retired_risk and request.include_retired and not request.confirm_mass_retired:
        reason = "mass_retired_confirmation_required"
    if found.processing_jobs and not request.force:
        reason = "embedding_jobs_processing"
    blocked, vectors, deleted_jobs = bool(reason) and not request.dry_run, 0, 0
    if not (request.dry_run or blocked):
        vectors = vector_inventory.delete_artifacts(call.tx, artifacts)
        deleted_jobs = call.tx.rows_changed(delete(Job).where(Job.id.in_(jobs)))
    total = len(artifacts) + len(jobs)
    needs_rescan = not request.dry_run and total < len(wanted) + len(found.jobs)
    return Pruning(
        dry_run=request.dry_run,
        plan={"artifacts": artifacts, "vectorOnly": list[str](), "jobs": jobs, "total": total},
        deleted={"vectors": vectors, "indexRows": vectors, "jobs": deleted_jobs},
        blocked=blocked,
        blocked_reason=reason if blocked else None,
        blocked_retry=blocked,
        needs_rescan=needs_rescan,
        next_cursor=(request.cursor or _START) if blocked or needs_rescan else found.next_cursor,
        retired_risk=found.retired_risk,
        inventory=found if request.include_inventory else None,
    )
