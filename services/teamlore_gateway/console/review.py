"""The review inbox."""

from starlette.responses import Response

from teamlore.access.principal import Capability
from teamlore.errors import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore_gateway.console.visit import Visit

_PROPOSALS_SHOWN = 20
_ACTIONS = ("approve", "edit", "keep", "reject")


def show(visit: Visit) -> Response:
    page = visit.page("list_review_queue", _PROPOSALS_SHOWN, **visit.scope)
    return visit.show("review.html", page=page)


def decide(visit: Visit) -> Response:
    """Decide one proposal or several. Each is decided on its own, so a refusal stops no other."""
    chosen = visit.form.getlist("proposal")
    action = visit.form.get("action")
    if not chosen or action not in _ACTIONS:
        raise InvalidRequest("Select at least one proposal.")
    edited_text = visit.form.get("content", "") if action == "edit" else None
    if edited_text is not None and not edited_text.strip():
        raise InvalidRequest("The text is empty. Reject the proposal instead.")
    visit.principal.require(Capability.WRITE)

    reasons = []
    for proposal in chosen:
        try:
            _decide(visit, action, proposal, edited_text)
        except (Conflict, Forbidden, NotFound) as refusal:
            reasons.append(refusal.message)
    if not reasons:
        return visit.done("rejected" if action == "reject" else "approved")
    if len(chosen) > 1:
        reasons.insert(0, f"{len(chosen) - len(reasons)} of {len(chosen)} were decided.")
    return visit.show("refused.html", 409, reasons=reasons, unsaved=edited_text)


def _decide(visit: Visit, action: str, proposal: str, edited_text: str | None) -> None:
    """Decide the proposal that the form calls `<kind>:<uuid>`.

    Only a proposal's own form can accept its warnings, or a memory that has changed meanwhile.
    """
    form = visit.form
    kind, _, uuid = proposal.partition(":")
    if action == "reject":
        reason = form.get("reason", "").strip() or "Rejected in the console."
        visit.call("reject_memory_candidate", candidateId=uuid, reason=reason)
    elif kind == "change" and action != "keep":
        visit.call(
            "apply_memory_update_candidate",
            candidateId=uuid,
            content=edited_text,
            baseVersion=form.get("seen"),
        )
    else:
        visit.call(
            "promote_memory_candidate",
            candidateId=uuid,
            content=edited_text,
            allowWarnings="warned" in form,
        )
