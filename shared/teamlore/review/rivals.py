"""Find the memory that a waiting candidate disagrees with, as the scope stands now.

A candidate is first compared when it is proposed, and the memory may have been written since.
"""

from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.models import Memory
from teamlore.memories.relation import RelationKind
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore.review.assessment import assess_proposal
from teamlore.review.models import LESSON, Action, Proposal, ProposalStatus


def rival_of(tx: Tx, candidate: Proposal) -> Memory | None:
    """Return the editable memory that a pending candidate without a target could replace."""
    if candidate.action or candidate.status != ProposalStatus.PENDING:
        return None
    # A replacement keeps only the text, so a lesson would lose its failure and its files.
    if candidate.candidate_type == LESSON:
        return None
    closest = assess_proposal(tx, candidate, candidate.content)
    if closest.memory is None or not visibility.is_editable(closest.memory):
        return None
    if closest.kind not in (RelationKind.SUPERSEDES, RelationKind.CONFLICT):
        return None
    # It was compared with that memory when it was proposed, and was given no target on purpose.
    if closest.memory.updated_at < candidate.created_at:
        return None
    return closest.memory


def target_rival(tx: Tx, candidate: Proposal) -> None:
    """Make a candidate a change to its rival, if it has one. The caller holds `lock_scope`."""
    if rival := rival_of(tx, candidate):
        candidate.action = Action.CORRECT
        proposals.set_target(tx, candidate, rival)


def similar_memory(tx: Tx, candidate: Proposal, wording: Wording) -> Memory | None:
    """Return the memory that a wording repeats, refines or contradicts, or whose key it takes."""
    closest = assess_proposal(tx, candidate, wording.content)
    return closest.memory or memories.find(tx, candidate.scope_id, wording.key)
