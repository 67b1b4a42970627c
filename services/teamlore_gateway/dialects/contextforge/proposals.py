"""ContextForge's views of the proposals: its update candidates, and stated preferences."""

from typing import Literal

from teamlore.access.principal import Capability
from teamlore.review import decisions, queries
from teamlore.review.models import Action, ProposalStatus
from teamlore.review.queries import CandidateSource
from teamlore_gateway.arguments import Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of, page_of_views
from teamlore_gateway.registry import FOR_REVIEWERS, operation
from teamlore_gateway.views import CandidateView, UpdateView


class ListUpdates(ScopedPageRequest):
    status: Literal["pending", "applied", "rejected", "skipped"] | None = None
    action: Action | None = None


@operation(Capability.READ, FOR_REVIEWERS)
def list_memory_update_candidates(
    call: Call, request: ListUpdates
) -> list[UpdateView] | Page[UpdateView]:
    """List proposals to correct, merge or deactivate a memory, newest first."""
    # ContextForge's "applied" is stored as "promoted".
    status = ProposalStatus.PROMOTED if request.status == "applied" else request.status
    listing = queries.changes(call.scope_ids(request), status=status, action=request.action)
    return page_of(
        call.tx,
        request,
        "memory_update_candidates",
        listing,
        lambda row: UpdateView.of(call.tx, row),
    )


class SkipUpdate(Scoped):
    candidate_id: Name
    reason: Text | None = None


class RejectUpdate(SkipUpdate):
    reason: Text


@operation(Capability.WRITE, FOR_REVIEWERS)
def reject_memory_update_candidate(call: Call, request: RejectUpdate) -> UpdateView:
    """Reject a proposed change. It is not proposed again."""
    return _decline(call, request, ProposalStatus.REJECTED)


@operation(Capability.WRITE, FOR_REVIEWERS)
def skip_memory_update_candidate(call: Call, request: SkipUpdate) -> UpdateView:
    """Set a proposed change aside without judging it. It may be proposed again."""
    return _decline(call, request, ProposalStatus.SKIPPED)


def _decline(call: Call, request: SkipUpdate, status: ProposalStatus) -> UpdateView:
    proposal = queries.lock_change(
        call.tx, call.named_or_visible_scope_ids(request), request.candidate_id
    )
    decisions.decline(call.tx, proposal, status, call.principal, request.reason)
    return UpdateView.of(call.tx, proposal)


class ListOccurrences(ScopedPageRequest):
    status: Name | None = None


@operation(Capability.READ, FOR_REVIEWERS)
def list_preference_occurrences(
    call: Call, request: ListOccurrences
) -> list[CandidateView] | Page[CandidateView]:
    """Stated preferences, newest first, each with the number of sessions that it came up in."""
    source = CandidateSource(call.scope_ids(request))
    listing = queries.candidates(source, status=request.status, category="preference")
    return page_of_views(call.tx, request, "preference_occurrences", listing, CandidateView.of_each)
