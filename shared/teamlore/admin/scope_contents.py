"""Queries for browsing: the scopes, how much each holds, and its sessions and branches."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from teamlore.continuity import tasks
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.evidence.models import IS_GIT_FEED, BranchTip, Session
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, Memory
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.scopes.models import Scope, ScopeAlias, ScopeIds, ScopeType

# The other types are named only by their paths.
_TYPES_WITH_KEYS = (ScopeType.REPO, ScopeType.SHARED, ScopeType.LOCAL)


class ScopeSummary(NamedTuple):
    memories: int
    pending_proposals: int
    last_event_at: datetime | None


def scopes_by_key(
    scope_ids: ScopeIds, keys: list[str] | None, *, with_private: bool = False
) -> Listing[Scope]:
    """List the repo, shared and local scopes among these, or only those with one of the keys."""
    types = list(_TYPES_WITH_KEYS)
    if with_private:
        types.append(ScopeType.PRIVATE)
    statement = select(Scope).where(Scope.type.in_(types), Scope.id.in_(scope_ids))
    # A rename leaves an empty scope behind, which no name leads to.
    statement = statement.where(Scope.id.in_(select(ScopeAlias.scope_id)))
    if keys is not None:
        statement = statement.where(Scope.key.in_(keys))
    return Listing(statement, first_by=Scope.key, by=Scope.id)


def summarise(
    tx: Tx, scope_ids: Sequence[int], max_memories: int | None = None
) -> dict[int, ScopeSummary]:
    """Count each scope's active memories and pending proposals, and find its last event's time.

    This tells an operator what is stored, so tasks and expired memories count too.
    """
    counted_memories = (
        select(Memory.id)
        .where(Memory.scope_id == Scope.id, Memory.status == ACTIVE)
        .correlate(Scope)
        .limit(max_memories)
    )
    memory_count = select(func.count()).select_from(counted_memories.subquery())
    proposal_count = select(func.count()).where(
        Proposal.scope_id == Scope.id, Proposal.status == ProposalStatus.PENDING
    )
    last_event_at = select(func.max(Session.last_event_at)).where(Session.scope_id == Scope.id)
    summaries = select(
        Scope.id,
        memory_count.scalar_subquery(),
        proposal_count.scalar_subquery(),
        last_event_at.scalar_subquery(),
    ).where(Scope.id.in_(scope_ids))
    return {
        scope_id: ScopeSummary(memories, proposals, last_at)
        for scope_id, memories, proposals, last_at in tx.execute(summaries)
    }


def sessions_by_activity(scope_id: int) -> Listing[Session]:
    """List the sessions that hold events, the most recently active first."""
    statement = (
        select(Session)
        .filter_by(scope_id=scope_id, purged_at=None)
        .where(Session.last_seq > 0, ~IS_GIT_FEED)
    )
    return Listing(statement, first_by=Session.last_event_at, by=Session.id, descending=True)


def branches(tx: Tx, scope_id: int, limit: int) -> list[str]:
    """List up to `limit` branches that sessions were last on, and up to `limit` with a task."""
    worked_on = tx.scalars(
        select(BranchTip.branch)
        .filter_by(scope_id=scope_id)
        .group_by(BranchTip.branch)
        .order_by(func.max(BranchTip.at).desc())
        .limit(limit)
    ).all()
    current_tasks = tx.scalars(
        tasks.of_kind(scope_id, tasks.TASK)
        .where(visibility.current(tx.now()))
        .order_by(Memory.id.desc())
        .limit(limit)
    )
    with_a_task = [tasks.name_of(task) for task in current_tasks]

    distinct_names = dict.fromkeys([*worked_on, *with_a_task])
    # Work that is on no branch has an empty name.
    return [name for name in distinct_names if name]
