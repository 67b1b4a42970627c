"""What the operations that purge have in common."""

from collections import Counter
from collections.abc import Collection, Sequence

from pydantic import Field

from teamlore.common.shapes import Shape
from teamlore.erasure import copies
from teamlore.erasure.purge import Purge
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


def visible_purges(call: Call, purges: Sequence[Purge]) -> list[Purge]:
    """Leave out the purges of other people's private and local scopes."""
    visible_ids = set(call.tx.scalars(call.visible_scope_ids))
    return [purge for purge in purges if purge.scope_id in visible_ids]


def finish_purges(call: Call, purges: Sequence[Purge], *, dry_run: bool) -> PurgeResult:
    """Roll a dry run back, or else commit. The result counts only what the caller may see."""
    visible = visible_purges(call, purges)
    counts = sum((purge.counts for purge in visible), Counter[str]())
    result = PurgeResult(
        dry_run=dry_run,
        sessions=counts["sessions"],
        events=counts["events"],
        checkpoints=counts["checkpoints"],
        proposals=counts["proposals"],
        memories=counts["memories"],
        chunks=sum(len(purge.chunk_ids) for purge in visible),
        vectors=counts["vectors"],
        replies=counts["replies"],
        flagged_memory_keys=[key for purge in visible for key in purge.flagged],
    )
    if dry_run:
        call.discard()
    else:
        chunk_ids = [chunk_id for purge in purges for chunk_id in purge.chunk_ids]
        result.warnings += commit_erasure(call, chunk_ids)
    return result


def commit_erasure(call: Call, chunk_ids: Collection[int]) -> list[str]:
    """Commit, and erase the copies in vector stores and the WAL. Return any warnings."""
    call.commit()
    return copies.drop(call.backend.database, call.backend.searcher.semantic, chunk_ids)
