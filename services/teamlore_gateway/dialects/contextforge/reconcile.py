"""ContextForge's `reconcile_memory`, which applies a user's correction to stored memories."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.limits import QUERY_CHARS
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.review import reconciling
from teamlore.review.reconciling import Change, Correction, Reconciliation
from teamlore.search.models import Source
from teamlore_gateway.arguments import RARE, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.search import SearchHit, load_hits
from teamlore_gateway.registry import FOR_AGENTS, operation
from teamlore_gateway.views import UnsavedUpdate, UpdateView


class Reconcile(Scoped):
    correction: Text
    query: Query | None = Field(None, description="Words of the wrong memory.")
    mode: Literal["propose", "apply_safe"] = "propose"
    create_update_candidates: bool = False
    session_id: Annotated[Name | None, RARE] = None
    limit: Annotated[int, Field(ge=1, le=100), RARE] = 8
    candidate_limit: Annotated[int, Field(ge=1, le=100), RARE] = 5


class ReconcileAction(Shape):
    action: str
    key: str
    candidate_id: str | None = None
    content: str | None = None


class Clash(Shape):
    type: Literal["memory", "candidate"]
    key: str
    content: str


class ReconcileWarning(Shape):
    code: str
    message: str


class Reconciled(Shape):
    mode: str
    # The memories, checkpoints and proposals that match the correction.
    basis: list[SearchHit]
    conflicts: list[Clash] = Field(default_factory=list)
    proposed_actions: list[ReconcileAction] = Field(default_factory=list)
    update_candidates: list[UpdateView | UnsavedUpdate] = Field(default_factory=list)
    applied_actions: list[ReconcileAction] = Field(default_factory=list)
    warnings: list[ReconcileWarning] = Field(default_factory=list)


@operation(Capability.READ, FOR_AGENTS, may_write=True)
def reconcile_memory(call: Call, request: Reconcile) -> Reconciled:
    """Call when the user says that a memory is wrong. It proposes a change, which apply_safe makes
    if only one memory matches."""
    apply_if_safe = request.mode == "apply_safe"
    will_write = apply_if_safe or request.create_update_candidates
    if will_write:
        # A search can cost money, so refuse before it.
        call.principal.require(Capability.WRITE)
    scope = call.find_scope(request)
    topic = request.query or request.correction[:QUERY_CHARS]
    hits = call.search([scope], [Source.MEMORY, Source.CHECKPOINT], topic, limit=request.limit)
    hits += call.search([scope], [Source.CANDIDATE], topic, limit=request.candidate_limit)
    basis = load_hits(call.tx, hits)

    if will_write:
        call.start_writing()
        if scope:
            memories.lock_scope(call.tx, scope.id)
    session = call.find_session(request, request.session_id) if request.session_id else None
    correction = Correction(
        text=request.correction,
        by=call.principal,
        query=request.query,
        session_id=session.id if session else None,
    )
    reconciliation = reconciling.reconcile(
        call.tx,
        correction,
        memory_ids=[hit.source_id for hit in hits if hit.source is Source.MEMORY],
        candidate_ids=[hit.source_id for hit in hits if hit.source is Source.CANDIDATE],
        apply_if_safe=apply_if_safe,
        file_changes=request.create_update_candidates,
    )

    result = Reconciled(mode=request.mode, basis=basis)
    _add_memory_results(call.tx, reconciliation, result)
    _add_candidate_results(reconciliation, result)
    for notice in reconciliation.notices:
        result.warnings.append(ReconcileWarning(code=notice.code, message=notice.message))
    return result


def _add_memory_results(tx: Tx, reconciliation: Reconciliation, result: Reconciled) -> None:
    for memory in reconciliation.wrong_memories:
        result.conflicts.append(Clash(type="memory", key=memory.key, content=memory.content))
    for change in reconciliation.changes:
        action = ReconcileAction(action=change.action, key=change.key, content=change.content)
        result.proposed_actions.append(action)
        if change.is_applied:
            result.applied_actions.append(action)
        else:
            result.update_candidates.append(_update_candidate(tx, change))


def _update_candidate(tx: Tx, change: Change) -> UpdateView | UnsavedUpdate:
    if change.proposal:
        return UpdateView.of(tx, change.proposal)
    return UnsavedUpdate(
        action=change.action,
        target_memory_key=change.key,
        proposed_key=change.key,
        proposed_content=change.content,
        reason=reconciling.CHANGE_REASON,
    )


def _add_candidate_results(reconciliation: Reconciliation, result: Reconciled) -> None:
    for candidate in reconciliation.refuted_candidates:
        clash = Clash(type="candidate", key=candidate.key, content=candidate.content)
        result.conflicts.append(clash)
        action = ReconcileAction(
            action="reject_memory_candidate", key=candidate.key, candidate_id=candidate.uuid
        )
        result.proposed_actions.append(action)
        if reconciliation.candidates_are_rejected:
            result.applied_actions.append(action)
