"""The operation that applies a proposed change to an existing memory."""

from dataclasses import replace

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.review import decisions, queries, rivals
from teamlore.review.models import Action
from teamlore_gateway.arguments import Count, Name, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.memories import WordingArguments
from teamlore_gateway.registry import FOR_REVIEWERS, operation
from teamlore_gateway.views import MemoryView, UpdateView


class ApplyUpdate(WordingArguments):
    candidate_id: Name
    reason: Text | None = None
    merge_target_key: Name | None = Field(None, description="Of a merge: the memory that stays.")
    base_version: Count | None = Field(None, description="The version you saw, if it has moved.")


class ApplyUpdateResult(Shape):
    candidate: UpdateView
    memory: MemoryView


@operation(Capability.WRITE, FOR_REVIEWERS)
def apply_memory_update_candidate(call: Call, request: ApplyUpdate) -> ApplyUpdateResult:
    """Make a proposed change, reworded if you like. Refused, with the difference, if the memory has
    changed since it was proposed."""
    tx = call.tx
    scope_ids = call.named_or_visible_scope_ids(request)
    proposal = queries.lock(tx, scope_ids, request.candidate_id)
    rivals.target_rival(tx, proposal)
    if proposal.action is None:
        raise queries.unknown_candidate()
    target = decisions.target_of(tx, proposal)
    proposed_wording = decisions.changed_wording(proposal, target)
    wording = request.over(proposed_wording)
    if proposal.action == Action.MERGE and request.merge_target_key:
        wording = replace(wording, key=request.merge_target_key)
    memory = decisions.apply(
        tx,
        proposal,
        wording,
        call.principal,
        reason=request.reason,
        base_version=request.base_version,
    )
    return ApplyUpdateResult(
        candidate=UpdateView.of(tx, proposal), memory=MemoryView.of(tx, memory)
    )
