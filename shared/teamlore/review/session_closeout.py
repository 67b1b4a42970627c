"""Close out a session whose candidates have been audited."""

from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.review import closeout
from teamlore.review.models import Proposal


class CandidateCounts(NamedTuple):
    total: int
    audited: int
    promoted: int


def close_out_session(tx: Tx, session_id: int) -> CandidateCounts:
    """Promote a session's safe candidates, if the server allows it and no earlier closeout did."""
    in_session = select(Proposal).filter_by(session_id=session_id).order_by(Proposal.id)
    candidates = tx.scalars(in_session).all()
    if not any(_was_auto_promoted(candidate) for candidate in candidates):
        closeout.promote_safe_candidates(tx, candidates)

    audited = [candidate for candidate in candidates if candidate.audit is not None]
    promoted = [candidate for candidate in candidates if _was_auto_promoted(candidate)]
    return CandidateCounts(total=len(candidates), audited=len(audited), promoted=len(promoted))


def _was_auto_promoted(candidate: Proposal) -> bool:
    return candidate.reviewer == closeout.PROMOTER.name
