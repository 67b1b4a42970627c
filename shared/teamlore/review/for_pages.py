"""What review knows about a whole page of proposals or checkpoints, in a few statements."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import aliased

from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Tx, in_batches
from teamlore.review.models import Proposal, Sighting
from teamlore.review.overruled import Overruled, overruled_in
from teamlore.review.restating import OverruledStatement


def count_occurrences(tx: Tx, proposals: Sequence[Proposal]) -> Counter[int]:
    """Count, by proposal id, the sessions that stated its fact, its own included."""
    proposal_ids = [proposal.id for proposal in proposals]
    repeats = (
        select(Sighting.proposal_id, func.count())
        .where(Sighting.proposal_id.in_(proposal_ids))
        .group_by(Sighting.proposal_id)
    )
    occurrences = Counter(dict.fromkeys(proposal_ids, 1))
    for proposal_id, count in tx.execute(repeats):
        occurrences[proposal_id] += count
    return occurrences


def count_proposals(tx: Tx, checkpoints: Sequence[Checkpoint]) -> Counter[int | None]:
    """Count, by checkpoint id, the proposals that came from it, whatever their status."""
    counts = (
        select(Proposal.checkpoint_id, func.count())
        .where(Proposal.checkpoint_id.in_([checkpoint.id for checkpoint in checkpoints]))
        .group_by(Proposal.checkpoint_id)
    )
    return Counter(dict(tx.execute(counts).all()))


def overruled_behind_each(tx: Tx, checkpoints: Sequence[Checkpoint]) -> dict[int, Overruled]:
    """Load, by checkpoint id, what was overruled in the conversations that it summarises."""
    sessions_of = _sessions_behind(tx, checkpoints)
    statements_of: dict[int, Sequence[OverruledStatement]] = {}
    for session_ids in in_batches(set().union(*sessions_of.values())):
        statements_of.update(overruled_in(tx, session_ids).by_session)

    overruled = {}
    for checkpoint in checkpoints:
        affected_ids = sessions_of[checkpoint.id] & statements_of.keys()
        by_session = {session_id: statements_of[session_id] for session_id in affected_ids}
        overruled[checkpoint.id] = Overruled(by_session)
    return overruled


def _sessions_behind(tx: Tx, checkpoints: Sequence[Checkpoint]) -> defaultdict[int, set[int]]:
    """Return, by checkpoint id, the ids of the sessions that it summarises."""
    sessions_of = defaultdict(set)
    consolidation_ids = []
    for checkpoint in checkpoints:
        if checkpoint.session_id:
            sessions_of[checkpoint.id].add(checkpoint.session_id)
        elif checkpoint.source not in (SNAPSHOT, CONTEXT_COMMIT):
            consolidation_ids.append(checkpoint.id)
    if not consolidation_ids:
        return sessions_of

    covered = aliased(Checkpoint)
    pairs = select(Checkpoint.id, covered.session_id).where(
        Checkpoint.id.in_(consolidation_ids),
        covered.scope_id == Checkpoint.scope_id,
        covered.covers_to.between(Checkpoint.covers_from, Checkpoint.covers_to),
    )
    for checkpoint_id, session_id in tx.execute(pairs.distinct()):
        if session_id:
            sessions_of[checkpoint_id].add(session_id)
    return sessions_of
