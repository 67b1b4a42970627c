"""Find, count and list proposals."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, case, func, select

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import NotFound
from teamlore.evidence.models import Session
from teamlore.memories import store as memories
from teamlore.memories.models import Memory
from teamlore.review.models import UPDATE, Proposal, ProposalStatus, Recommendation, Sighting
from teamlore.scopes.models import ScopeIds

_HAS_TARGET = Proposal.action.is_not(None)
IS_NEW_FACT = Proposal.candidate_type != UPDATE


@dataclass(frozen=True)
class CandidateSource:
    """Where candidates come from: some scopes, or only one session or checkpoint in them."""

    scope_ids: ScopeIds
    external_session_id: str | None = None
    checkpoint_uuid: str | None = None

    def proposals(self) -> Select[Proposal]:
        proposals = _in_scopes(self.scope_ids)
        if self.external_session_id:
            session_ids = select(Session.id).filter_by(external_id=self.external_session_id)
            proposals = proposals.where(Proposal.session_id.in_(session_ids))
        if self.checkpoint_uuid:
            proposals = proposals.where(_is_from_checkpoint(self.checkpoint_uuid))
        return proposals


def _in_scopes(scope_ids: ScopeIds) -> Select[Proposal]:
    return select(Proposal).where(Proposal.scope_id.in_(scope_ids))


def _is_from_checkpoint(checkpoint_uuid: str) -> ColumnElement[bool]:
    return Proposal.checkpoint_id.in_(select(Checkpoint.id).filter_by(uuid=checkpoint_uuid))


def find(tx: Tx, uuid: str) -> Proposal | None:
    return tx.scalar(select(Proposal).filter_by(uuid=uuid))


def reload(tx: Tx, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Read these proposals in this transaction, in the same order. Purged ones are left out."""
    ids = [proposal.id for proposal in proposals]
    rows = tx.scalars(select(Proposal).where(Proposal.id.in_(ids)))
    return sorted(rows, key=lambda proposal: ids.index(proposal.id))


def get(tx: Tx, scope_ids: ScopeIds, uuid: str) -> Proposal:
    """Return a proposal of these scopes, whatever its status."""
    return _one(tx, _in_scopes(scope_ids).filter_by(uuid=uuid))


def lock(tx: Tx, scope_ids: ScopeIds, uuid: str) -> Proposal:
    """Find a proposal, and lock its scope so that it can be decided."""
    return _lock(tx, _in_scopes(scope_ids).filter_by(uuid=uuid))


def lock_change(tx: Tx, scope_ids: ScopeIds, uuid: str) -> Proposal:
    """Find and lock a proposal that targets a memory."""
    return _lock(tx, _in_scopes(scope_ids).filter_by(uuid=uuid).where(_HAS_TARGET))


def lock_by_position(tx: Tx, scope_ids: ScopeIds, checkpoint_uuid: str, position: int) -> Proposal:
    """Find and lock the candidate that has this place among those of a checkpoint."""
    of_checkpoint = _in_scopes(scope_ids).where(_is_from_checkpoint(checkpoint_uuid))
    return _lock(tx, of_checkpoint.filter_by(position=position))


def unknown_candidate() -> NotFound:
    return NotFound("There is no such candidate here.", code="candidate_not_found")


def _one(tx: Tx, statement: Select[Proposal]) -> Proposal:
    proposal = tx.scalar(statement)
    if proposal is None:
        raise unknown_candidate()
    return proposal


def _lock(tx: Tx, statement: Select[Proposal]) -> Proposal:
    proposal = _one(tx, statement)
    memories.lock_scope(tx, proposal.scope_id)
    # Another reviewer may have decided while this one waited for the lock.
    tx.refresh(proposal)
    return proposal


def promoted_memory(tx: Tx, proposal: Proposal) -> Memory | None:
    """Return the memory that a proposal wrote or changed, if it was promoted."""
    return tx.get_cached(Memory, proposal.memory_id) if proposal.memory_id else None


def count_from_checkpoint(tx: Tx, checkpoint: Checkpoint) -> int:
    """Count the proposals that came from a checkpoint, whatever their status."""
    return tx.scalar(select(func.count()).where(Proposal.checkpoint_id == checkpoint.id)) or 0


def count_pending(tx: Tx, scope_id: int) -> int:
    """Count a scope's proposals that wait for a review."""
    pending = select(func.count()).where(
        Proposal.scope_id == scope_id, Proposal.status == ProposalStatus.PENDING
    )
    return tx.scalar(pending) or 0


def count_occurrences(tx: Tx, proposal: Proposal) -> int:
    """Count the sessions that stated the proposal's fact, its own included."""
    repeats = tx.scalar(select(func.count()).where(Sighting.proposal_id == proposal.id)) or 0
    return 1 + repeats


def candidates(
    source: CandidateSource,
    *,
    status: str | None = None,
    category: str | None = None,
    candidate_type: str | None = None,
    recommendation: str | None = None,
    recommended_first: bool = False,
) -> Listing[Proposal]:
    """List proposed facts, newest first. Updates are listed only if `candidate_type` names them."""
    proposals = source.proposals()
    if status:
        proposals = proposals.filter_by(status=status)
    if category:
        proposals = proposals.filter_by(category=category)
    if recommendation:
        proposals = proposals.filter_by(recommendation=recommendation)
    if candidate_type:
        proposals = proposals.filter_by(candidate_type=candidate_type)
    else:
        proposals = proposals.where(IS_NEW_FACT)

    rank = None
    if recommended_first:
        rank = case((Proposal.recommendation == Recommendation.PROMOTE, 1), else_=0)
    return Listing(proposals, by=Proposal.id, first_by=rank, descending=True)


def changes(
    scope_ids: ScopeIds, *, status: str | None = None, action: str | None = None
) -> Listing[Proposal]:
    """List the proposals that target a memory, newest first."""
    proposals = _in_scopes(scope_ids).where(_HAS_TARGET)
    if status:
        proposals = proposals.filter_by(status=status)
    if action:
        proposals = proposals.filter_by(action=action)
    return Listing(proposals, by=Proposal.id, descending=True)


def review_queue(scope_ids: ScopeIds) -> Listing[Proposal]:
    """List everything that waits for a reviewer: by confidence, sightings and then age."""
    pending = _in_scopes(scope_ids).filter_by(status=ProposalStatus.PENDING)
    sightings = select(func.count()).where(Sighting.proposal_id == Proposal.id).correlate(Proposal)
    # Negated, so that the highest come first while the ids rise.
    return Listing(
        pending, first_by=-Proposal.confidence, then_by=-sightings.scalar_subquery(), by=Proposal.id
    )
