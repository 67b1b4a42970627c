"""Facts about a scope, for an agent that takes its briefing as data and not as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from teamlore.checkpoints import store
from teamlore.checkpoints.models import DISTILL, Checkpoint
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.scopes.models import ScopeIds


@dataclass(frozen=True)
class ReviewActivity:
    pending: int
    proposed_recently: int
    promoted_recently: int
    last_proposed_at: datetime | None
    last_promoted_at: datetime | None


def review_activity(tx: Tx, scope_ids: ScopeIds, recent: timedelta) -> ReviewActivity:
    """Count the proposals that wait for review, and those made and promoted within `recent`."""
    since = tx.now() - recent
    is_promoted = Proposal.status == ProposalStatus.PROMOTED
    counts = select(
        func.count().filter(Proposal.status == ProposalStatus.PENDING),
        func.count().filter(Proposal.created_at > since),
        func.count().filter(is_promoted, Proposal.reviewed_at > since),
        func.max(Proposal.created_at),
        func.max(Proposal.reviewed_at).filter(is_promoted),
    ).where(Proposal.scope_id.in_(scope_ids))
    pending, proposed, promoted, last_proposed_at, last_promoted_at = tx.execute(counts).one()
    return ReviewActivity(pending, proposed, promoted, last_proposed_at, last_promoted_at)


def newest_checkpoints(tx: Tx, scope_id: int, limit: int) -> Sequence[Checkpoint]:
    """List the distilled checkpoints that cover the newest turns. Consolidations do not count."""
    distilled = select(Checkpoint).filter_by(scope_id=scope_id, source=DISTILL)
    return tx.scalars(distilled.order_by(*store.LATEST_FIRST).limit(limit)).all()


def memories_in_category(
    tx: Tx, scope_ids: ScopeIds, category: str, limit: int
) -> Sequence[Memory]:
    """List a category's recallable memories, the most important first."""
    memories = (
        select(Memory)
        .where(Memory.scope_id.in_(scope_ids), Memory.category == category)
        .where(visibility.recallable(tx.now()))
        .order_by(Memory.importance.desc(), Memory.id.desc())
        .limit(limit)
    )
    return tx.scalars(memories).all()
