"""Count what some scopes hold."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import EVENT_COUNT, HAS_UNDISTILLED, IS_GIT_FEED, Session
from teamlore.jobs.models import Job
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope, ScopeIds


@dataclass(frozen=True)
class RowCounts:
    scopes: int
    sessions: int
    events: int
    checkpoints: int
    memories: int
    proposals: int
    jobs: int


def count_rows(tx: Tx, scope_ids: ScopeIds) -> RowCounts:
    """Count the rows of the main tables, whatever their status."""

    def count(scope_column: InstrumentedAttribute[int]) -> int:
        return tx.execute(select(func.count()).where(scope_column.in_(scope_ids))).scalar_one()

    is_counted = Session.scope_id.in_(scope_ids) & ~IS_GIT_FEED
    # Sequence numbers have no gaps, so the events themselves need not be read.
    events = tx.scalar(select(func.sum(EVENT_COUNT)).where(is_counted))
    sessions = select(func.count()).where(is_counted)
    return RowCounts(
        scopes=count(Scope.id),
        sessions=tx.execute(sessions).scalar_one(),
        events=int(events or 0),
        checkpoints=count(Checkpoint.scope_id),
        memories=count(Memory.scope_id),
        proposals=count(Proposal.scope_id),
        jobs=count(Job.scope_id),
    )


def count_undistilled_sessions(tx: Tx, scope_ids: ScopeIds) -> int:
    """Count the sessions with turns that no checkpoint covers yet."""
    undistilled = select(func.count()).where(HAS_UNDISTILLED, Session.scope_id.in_(scope_ids))
    return tx.execute(undistilled).scalar_one()
