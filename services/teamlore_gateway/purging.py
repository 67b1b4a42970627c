"""What the operations that purge have in common."""

from collections import Counter
from collections.abc import Collection, Sequence

from pydantic import Field

from teamlore.common.shapes import Shape
from teamlore.erasure import copies, purge, vectors
from teamlore.erasure.plans import Plan, Target
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.call import Call


class PurgeRequest(Scoped):
    dry_run: bool = False


class PurgeResult(Shape):
    dry_run: bool
    sessions: int = 0
    events: int = 0
    checkpoints: int = 0
    proposals: int = 0
    memories: int = 0
    chunks: int
    vectors: int = 0
    replies: int = 0
    flagged_memory_keys: list[str]
    warnings: list[str] = Field(default_factory=list)


def start_purge(call: Call, *, dry_run: bool) -> None:
    """Make a dry run read only. Call it before using `call.tx`, which would take a write lock."""
    if dry_run:
        call.commit()


def purge_or_preview(call: Call, targets: Sequence[Target], *, dry_run: bool) -> list[Plan]:
    if dry_run:
        return purge.preview(call.tx, targets)
    return purge.run(call.tx, targets, call.principal.name)


def visible_plans(call: Call, plans: Sequence[Plan]) -> list[Plan]:
    """Leave out the plans of other people's private and local scopes."""
    visible_ids = set(call.tx.scalars(call.visible_scope_ids))
    return [plan for plan in plans if plan.scope_id in visible_ids]


def finish_purge(
    call: Call, plans: Sequence[Plan], *, dry_run: bool, count_vectors: bool = True
) -> PurgeResult:
    """Commit, unless it is a dry run. The result counts only what the caller may see."""
    visible = visible_plans(call, plans)
    if not dry_run:
        # Release the locks, since counting the vectors scans every chunk.
        call.commit()
    counts = sum((plan.counts for plan in visible), Counter[str]())
    result = PurgeResult(
        dry_run=dry_run,
        sessions=counts["sessions"],
        events=counts["events"],
        checkpoints=counts["checkpoints"],
        proposals=counts["proposals"],
        memories=counts["memories"],
        chunks=sum(len(plan.chunks) for plan in visible),
        vectors=vectors.count(call.tx, visible, plans) if count_vectors else 0,
        replies=counts["replies"],
        flagged_memory_keys=[key for plan in visible for key in plan.flagged.values()],
    )
    if not dry_run:
        chunk_ids = [chunk_id for plan in plans for chunk_id in plan.chunks]
        result.warnings += commit_erasure(call, chunk_ids)
    return result


def commit_erasure(call: Call, chunk_ids: Collection[int]) -> list[str]:
    """Commit, and erase the copies in vector stores and the WAL. Return any warnings."""
    call.commit()
    return copies.drop(call.backend.database, call.backend.searcher.semantic, chunk_ids)
