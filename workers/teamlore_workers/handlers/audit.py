"""Attach a verdict to each candidate, for its reviewer."""

from collections.abc import Sequence

from sqlalchemy import select, update

from teamlore.db.database import Tx
from teamlore.jobs.payloads import Audit
from teamlore.memories import store as memories
from teamlore.providers.chat import Refused
from teamlore.review import closeout
from teamlore.review.audit import Verdict, judge, sources
from teamlore.review.model_audit import second_opinion
from teamlore.review.models import Proposal, ProposalStatus
from teamlore_workers.registry import handler
from teamlore_workers.run import Run

_IS_PENDING = Proposal.status == ProposalStatus.PENDING


@handler(Audit)
def audit(run: Run, job: Audit) -> None:
    with run.read() as tx:
        candidates = _pending_candidates(tx, job)
        verdicts = {candidate.id: judge(tx, candidate) for candidate in candidates}
        evidence = {candidate.id: sources(tx, candidate) for candidate in candidates}

    for candidate in candidates:
        if chat := run.chat("audit", candidate.author):
            by_rule = verdicts[candidate.id]
            try:
                verdict = second_opinion(chat, candidate.content, evidence[candidate.id], by_rule)
            except Refused as refusal:
                verdict = _left_to_a_person(by_rule, refusal)
            verdicts[candidate.id] = verdict

    with run.finish() as tx:
        may_promote = job.is_closeout and tx.settings.auto_promote_enabled
        if may_promote:
            # Lock the scope before the candidates' rows, as a review does, to avoid a deadlock.
            memories.lock_scope(tx, run.lease.scope_id)

        audited = 0
        for candidate_id, verdict in verdicts.items():
            # A reviewer may have decided meanwhile.
            update_if_pending = update(Proposal).where(Proposal.id == candidate_id, _IS_PENDING)
            audited += tx.execute_and_count(update_if_pending.values(audit=verdict.as_json()))
        run.result = {"audited": audited}

        if may_promote:
            run.result["promoted"] = closeout.promote_safe_candidates(
                tx, _pending_candidates(tx, job)
            )


def _left_to_a_person(by_rule: Verdict, refusal: Refused) -> Verdict:
    """Make the verdict for a candidate that the model refused. A refusal approves nothing."""
    return Verdict(
        approved=False,
        decision="needs_review",
        reason=f"{by_rule.reason} {refusal.message}",
        risk_codes=[*by_rule.risk_codes, "refused_by_model"],
        provider=by_rule.provider,
    )


def _pending_candidates(tx: Tx, job: Audit) -> Sequence[Proposal]:
    pending = select(Proposal).where(Proposal.uuid.in_(job.candidate_ids), _IS_PENDING)
    return tx.scalars(pending.order_by(Proposal.id)).all()
