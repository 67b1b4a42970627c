"""The review inbox."""

from starlette.responses import Response

from teamlore.access.principal import Capability
from teamlore.errors import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    return visit.show("review.html", page=visit.page("list_review_queue", 20, **visit.scope))


def decide(visit: Visit) -> Response:
    """One proposal, or several. Each is decided on its own, so a refusal stops no other."""
    chosen, action, refusals = visit.form.getlist("proposal"), visit.form.get("action"), []
    if not chosen or action not in ("approve", "edit", "keep", "reject"):
        raise InvalidRequest("Select at least one proposal.")
    if action == "edit" and not visit.form.get("content", "").strip():
        raise InvalidRequest("The text is empty. Reject the proposal instead.")
    visit.principal.require(Capability.WRITE)
    for each in chosen:
        try:
            _decide(visit, action, each)
        except (Conflict, Forbidden, NotFound) as refusal:
            refusals.append(refusal.message)
    if not refusals:
        return visit.done("rejected" if action == "reject" else "approved")
    summary = [f"{len(chosen) - len(refusals)} of {len(chosen)} were decided."] * (len(chosen) > 1)
    unsaved = visit.form.get("content") if action == "edit" else None
    return visit.show("refused.html", 409, reasons=summary + refusals, unsaved=unsaved)


def _decide(visit: Visit, action: str, proposal: str) -> None:
    """Only a proposal's own form can accept its warnings, or a memory that has moved."""
    form, (kind, _, uuid) = visit.form, proposal.partition(":")
    content = form.get("content") if action == "edit" else None
    if action == "reject":
        reason = form.get("reason", "").strip() or "Rejected in the console."
        visit.call("reject_memory_candidate", candidateId=uuid, reason=reason)
    elif kind == "change" and action != "keep":
        visit.call(
            "apply_memory_update_candidate",
            candidateId=uuid,
            content=content,
            baseVersion=form.get("seen"),
        )
    else:
        visit.call(
            "promote_memory_candidate",
            candidateId=uuid,
            content=content,
            allowWarnings="warned" in form,
        )
