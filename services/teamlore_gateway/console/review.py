"""The review inbox."""

from starlette.responses import Response

from teamlore.access.principal import Capability
from teamlore.errors import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore_gateway.console.visit import Visit

_PROPOSALS_SHOWN = 20
# "edit" approves with a changed text. "keep" adds a new memory, and keeps the one it would change.
_ACTIONS = ("approve", "edit", "keep", "reject")


def show(visit: Visit) -> Response:
    page = visit.page("list_review_queue", _PROPOSALS_SHOWN, **visit.scope)
    return visit.show("review.html", page=page)


def decide(visit: Visit) -> Response:
    """Decide one proposal or several. If one is refused, the others are still decided."""
    chosen = visit.form.getlist("proposal")
    action = visit.form.get("action")
    if not chosen or action not in _ACTIONS:
        raise InvalidRequest("Select at least one proposal.")
    edited_text = visit.form.get("content", "") if action == "edit" else None
    if edited_text is not None and not edited_text.strip():
        raise InvalidRequest("The text is empty. Reject the proposal instead.")
    visit.principal.require(Capability.WRITE)

    refusals = []
    for proposal in chosen:
        try:
            _decide_one(visit, action, proposal, edited_text)
        except (Conflict, Forbidden, NotFound) as refusal:
            refusals.append(refusal.message)
    if not refusals:
        return visit.done("rejected" if action == "reject" else "approved")
    if len(chosen) > 1:
        decided_count = len(chosen) - len(refusals)
        refusals.insert(0, f"{decided_count} of {len(chosen)} were decided.")
    return visit.show("refused.html", 409, reasons=refusals, unsaved=edited_text)


def _decide_one(visit: Visit, action: str, proposal: str, edited_text: str | None) -> None:
    """Decide one proposal, which the form names as `<kind>:<uuid>`.

    The field `warned` accepts its warnings, and `seen` is the version of the memory that the page
    showed. Only the form of a single proposal sends them, so a bulk approval overrides nothing.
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
