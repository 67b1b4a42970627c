"""Work out what a person's correction means for the memory."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.limits import QUERY_CHARS
from teamlore.common.shapes import Shape
from teamlore.memories import store as memories
from teamlore.memories.claims import compare
from teamlore.memories.models import Memory, Trust
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review import corrections, decisions, proposals
from teamlore.review.models import Action, Proposal, ProposalStatus
from teamlore.search.models import Source
from teamlore_gateway.arguments import RARE, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.search import SearchHit, load_hits
from teamlore_gateway.registry import AGENT, operation
from teamlore_gateway.views import UnsavedUpdate, UpdateView


class Reconcile(Scoped):
    correction: Text
    query: Query | None = Field(None, description="Words of the wrong memory.")
    mode: Literal["propose", "apply_safe"] = "propose"
    create_update_candidates: bool = False
    session_id: Annotated[Name | None, RARE] = None
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 8
    candidate_limit: Annotated[int, Field(ge=1, le=100), RARE] = 5


class Step(Shape):
    action: str
    key: str
    candidate_id: str | None = None
    content: str | None = None


class Clash(Shape):
    type: Literal["memory", "candidate"]
    key: str
    content: str


class Reconciled(Shape):
    mode: str
    basis: list[SearchHit]
    conflicts: list[Clash] = Field(default_factory=list)
    proposed_actions: list[Step] = Field(default_factory=list)
    update_candidates: list[UpdateView | UnsavedUpdate] = Field(default_factory=list)
    applied_actions: list[Step] = Field(default_factory=list)
    warnings: list[dict[str, str]] = Field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append({"code": code, "message": message})


@operation(Capability.READ, AGENT, may_write=True)
def reconcile_memory(call: Call, request: Reconcile) -> Reconciled:
    """Call when the user says that a memory is wrong. Shows what it rests on and proposes a change.
    apply_safe makes it if one memory matches and the correction states what is true."""
    scope, topic = call.find_scope(request), request.query or request.correction[:QUERY_CHARS]
    hits = call.search([scope], [Source.MEMORY, Source.CHECKPOINT], topic, limit=request.limit)
    hits += call.search([scope], [Source.CANDIDATE], topic, limit=request.candidate_limit)
    result = Reconciled(mode=request.mode, basis=load_hits(call.tx, hits))
    applies = request.mode == "apply_safe"
    if applies or request.create_update_candidates:
        call.start_writing()
        for scope_id in call.scope_ids(request):
            memories.lock_scope(call.tx, scope_id)
    if applies and corrections.is_about_live_state(request.correction):
        applies = False
        result.warn("apply_safe_skipped_live_state", "That is passing state. Check its source.")
    ids = {source: [hit.source_id for hit in hits if hit.source is source] for source in Source}
    near = select(Memory).where(Memory.id.in_(ids[Source.MEMORY])).order_by(Memory.id)
    wrong = [each for each in call.tx.scalars(near) if _is_meant(request, each)]
    if applies and len(wrong) > 1:
        applies = False
        result.warn("ambiguous_durable_memory", "Several memories match. Narrow the query.")
    for memory in wrong:
        _correct(call, request, result, memory, applies)
    pending = select(Proposal).filter_by(status=ProposalStatus.PENDING, action=None)
    for candidate in call.tx.scalars(pending.where(Proposal.id.in_(ids[Source.CANDIDATE]))).all():
        if _is_refuted(request, candidate, wrong):
            _reject(call, result, candidate, applies)
    if not result.conflicts:
        result.warn("no_matching_memory", "Nothing stored disagrees. Use remember for a new fact.")
    return result


def _is_meant(request: Reconcile, held: Memory | Proposal) -> bool:
    """Search finds anything near. This asks for the words themselves, and a disagreement."""
    said, correction = Statement.of(held.content), Statement.of(request.correction)
    if relate(said, correction).kind is RelationKind.DUPLICATE:
        return False
    known = {*said.terms, *Statement.of(f"{held.key} {held.title or ''}").terms}
    if request.query:
        asked = set(Statement.of(request.query).terms)
        return len(asked & known) > len(asked) / 2
    common = known.intersection(correction.terms)
    return len(common) >= max(2, min(len(set(said.terms)), len(set(correction.terms))) / 3)


def _is_refuted(request: Reconcile, candidate: Proposal, wrong: list[Memory]) -> bool:
    """A rejection is for good, so being on the same topic is not enough."""
    if any(
        compare(each.content, candidate.content).kind is RelationKind.DUPLICATE for each in wrong
    ):
        return True
    if (truth := corrections.statement_in(request.correction)) is None:
        return not wrong and _is_meant(request, candidate)
    is_opposed = compare(candidate.content, truth).kind is RelationKind.CONFLICT
    return is_opposed or corrections.replacement(request.correction, candidate.content) is not None


def _correct(
    call: Call, request: Reconcile, result: Reconciled, memory: Memory, applies: bool
) -> None:
    by, why = call.principal, "A person corrected it."
    text = corrections.replacement(request.correction, memory.content)
    action = Action.CORRECT if text else Action.ADD_NOTE
    wording = replace(memories.wording_of(memory), content=text or request.correction, cites=None)
    step = Step(action=action, key=memory.key, content=wording.content)
    result.conflicts.append(Clash(type="memory", key=memory.key, content=memory.content))
    result.proposed_actions.append(step)
    may_apply = applies and text and proposals.may_change(by, memory)
    if applies and text and not may_apply:
        result.warn("review_required", "The memory is reviewed, so the change waits for review.")
    elif applies and not text:
        result.warn("apply_safe_needs_replacement_text", "Say in a sentence what is true instead.")
    if applies or request.create_update_candidates:
        session = request.session_id and call.find_session(request, request.session_id)
        origin = session.id if session else None
        saved = proposals.propose_change(
            call.tx, memory, wording, by.name, why, action, session_id=origin
        )
        if may_apply and saved.status == ProposalStatus.PENDING:
            # A rule chose these words, so the change confers no review.
            decisions.apply(
                call.tx, saved, wording, by if memory.trust == Trust.REVIEWED else by.as_agent()
            )
            result.applied_actions.append(step)
        else:
            result.update_candidates.append(UpdateView.of(call.tx, saved))
    else:
        keys = {"target_memory_key": memory.key, "proposed_key": memory.key}
        unsaved = {"action": action, "proposed_content": wording.content, "reason": why}
        result.update_candidates.append(UnsavedUpdate.model_validate(keys | unsaved))


def _reject(call: Call, result: Reconciled, candidate: Proposal, applies: bool) -> None:
    step = Step(action="reject_memory_candidate", key=candidate.key, candidate_id=candidate.uuid)
    result.conflicts.append(Clash(type="candidate", key=candidate.key, content=candidate.content))
    result.proposed_actions.append(step)
    if applies:
        why = "A person's correction contradicts it."
        decisions.decline(call.tx, candidate, ProposalStatus.REJECTED, call.principal, why)
        result.applied_actions.append(step)
