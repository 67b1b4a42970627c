"""Choose the candidates for an audit that a caller asks for, and find unfinished audit jobs."""

from collections.abc import Collection, Sequence

from sqlalchemy import exists, select

from teamlore.db.database import Tx
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.jobs.payloads import Audit
from teamlore.review import audit
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.review.queries import CandidateSource

MAX_AUDITED = 10


def choose_candidates(
    tx: Tx,
    source: CandidateSource,
    *,
    min_confidence: float,
    min_stability: float,
    categories: Collection[str] | None,
    scan_limit: int,
    limit: int,
) -> Sequence[Proposal]:
    """Choose pending candidates to audit: those with no verdict first, and then the newest."""
    has_verdict = Proposal.audit.is_not(None)
    candidates = tx.scalars(
        source.proposals()
        .filter_by(status=ProposalStatus.PENDING)
        .where(Proposal.confidence >= min_confidence, Proposal.stability >= min_stability)
        .order_by(has_verdict, Proposal.id.desc())
        .limit(scan_limit)
    ).all()
    if categories:
        candidates = [candidate for candidate in candidates if candidate.category in categories]
    return candidates[: min(limit, MAX_AUDITED)]


def find_covering(tx: Tx, candidate: Proposal) -> Job | None:
    """Find the newest audit that covers the candidate, and was not cancelled."""
    audits = tx.scalars(
        select(Job)
        .filter_by(kind=Audit.kind, session_id=candidate.session_id)
        .where(Job.status != JobStatus.CANCELLED)
        .order_by(Job.id.desc())
    ).all()
    for job in audits:
        if candidate.uuid in job.payload["candidateIds"]:
            return job
    return None


def of_sessions(candidates: Sequence[Proposal]) -> JobFilter:
    """Match the audits of the sessions that these candidates came from."""
    session_ids = {candidate.session_id for candidate in candidates if candidate.session_id}
    return JobFilter(kind=Audit.kind, session_ids=session_ids)


def any_unfinished(tx: Tx, audits: JobFilter) -> bool:
    """Say whether any of these audits is unfinished. A parked job counts as unfinished."""
    unfinished = exists().where(*audits.conditions(), Job.status.in_(UNFINISHED))
    return bool(tx.scalar(select(unfinished)))


def submit_missing(tx: Tx, candidates: Sequence[Proposal]) -> Job | None:
    """Queue an audit of those candidates that still have no verdict, if there are any."""
    ids = [candidate.id for candidate in candidates]
    without_verdict = select(Proposal).where(Proposal.id.in_(ids), Proposal.audit.is_(None))
    unaudited = tx.scalars(without_verdict).all()
    if not unaudited:
        return None
    return audit.submit(tx, unaudited, JobOptions(), checkpoint_id=None)
