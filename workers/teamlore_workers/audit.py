"""Attach a verdict to each candidate, for its reviewer."""

from sqlalchemy import select, update

from teamlore.jobs.kinds import Audit
from teamlore.memories import store as memories
from teamlore.review import closeout
from teamlore.review.audit import judge, sources
from teamlore.review.model_audit import second_opinion
from teamlore.review.models import Proposal, ProposalStatus
from teamlore_workers.run import Run


def audit(run: Run, job: Audit) -> None:
    pending = Proposal.status == ProposalStatus.PENDING
    chosen = select(Proposal).where(Proposal.uuid.in_(job.candidate_ids), pending).order_by("id")
    with run.read() as tx:
        candidates = tx.scalars(chosen).all()
        verdicts = {candidate.id: judge(tx, candidate) for candidate in candidates}
        evidence = {candidate.id: sources(tx, candidate) for candidate in candidates}

    for each in candidates:
        if chat := run.chat("audit", each.author):
            verdicts[each.id] = second_opinion(
                chat, each.content, evidence[each.id], verdicts[each.id]
            )

    with run.finish() as tx:
        promotes = job.is_closeout and tx.settings.auto_promote_enabled
        if promotes:
            # Before the candidates' rows, as every reviewer does.
            memories.lock_scope(tx, run.lease.scope_id)
        audited = sum(
            # A reviewer may have decided meanwhile.
            tx.rows_changed(
                update(Proposal).where(Proposal.id == id_, pending).values(audit=verdict.as_json())
            )
            for id_, verdict in verdicts.items()
        )
        run.result = {"audited": audited}
        if promotes:
            run.result["promoted"] = closeout.promote_the_safe(tx, tx.scalars(chosen).all())
