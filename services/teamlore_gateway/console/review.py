"""The review inbox."""

from typing import NamedTuple

from starlette.responses import Response

from teamlore.access.principal import Capability
from teamlore.common import review_warnings
from teamlore.common.json_types import JsonObject
from teamlore.errors import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore.review.models import ProposalStatus
from teamlore_gateway.console.visit import Visit

_PROPOSALS_SHOWN = 20
# "edit" approves with a changed text. "keep" adds a new memory, and keeps the one it would change.
# "ask" decides nothing, and asks whether to reject.
_ACTIONS = ("approve", "edit", "keep", "reject", "ask")


class Refusal(NamedTuple):
    """Why a proposal was not decided."""

    # None if the proposal is gone.
    item: JsonObject | None
    reason: str


def show(visit: Visit) -> Response:
    page = visit.page("list_review_queue", _PROPOSALS_SHOWN, **visit.scope)
    return visit.show("review.html", page=page, warnings_of=review_warnings.of_item)


def decide(visit: Visit) -> Response:
    """Decide one proposal or several. If one is refused, the others are still decided."""
    chosen = list(dict.fromkeys(visit.form.getlist("proposal")))
    action = visit.form.get("action", "")
    if not chosen or action not in _ACTIONS:
        raise InvalidRequest("Select at least one proposal.")
    if len(chosen) > _PROPOSALS_SHOWN:
        raise InvalidRequest(f"Select at most {_PROPOSALS_SHOWN} proposals.")
    edited_text = visit.form.get("content", "") if action == "edit" else None
    if edited_text is not None and not edited_text.strip():
        raise InvalidRequest("The text is empty. Reject the proposal instead.")
    visit.principal.require(Capability.WRITE)
    if action == "ask":
        items = {name: _item(visit, name) for name in chosen}
        return visit.show("rejecting.html", items=items)

    refusals = []
    for name in chosen:
        if refusal := _try_to_decide(visit, action, name, edited_text):
            refusals.append(refusal)
    outcome = "rejected" if action == "reject" else "approved"
    if not refusals:
        return visit.done(outcome, count=len(chosen))
    return visit.show(
        "undecided.html",
        409,
        refusals=refusals,
        outcome=outcome,
        decided_count=len(chosen) - len(refusals),
        edited_text=edited_text,
        warnings_of=review_warnings.of_item,
    )


def _item(visit: Visit, name: str, edited_text: str | None = None) -> JsonObject:
    """Read the proposal that a form names, as `new:<uuid>` or `change:<uuid>`."""
    _, _, uuid = name.partition(":")
    item: JsonObject = visit.call("get_review_item", candidateId=uuid, content=edited_text)
    return item


def _try_to_decide(visit: Visit, action: str, name: str, edited_text: str | None) -> Refusal | None:
    try:
        item = _item(visit, name, edited_text)
    except NotFound:
        return Refusal(None, "A proposal is gone. Its conversation may have been erased.")
    try:
        if action == "reject":
            _reject(visit, item)
        else:
            _require_seen(visit, name, item)
            _approve(visit, item, edited_text, keeps_both=action == "keep")
    except (Conflict, Forbidden, NotFound) as error:
        # Read it again, since a second click of the same button may have decided it just now.
        return _explain(visit, action, _item(visit, name, edited_text), edited_text, error.message)
    return None


def _require_seen(visit: Visit, name: str, item: JsonObject) -> None:
    """Refuse to approve with a warning, or with a memory to replace, that the page did not show.

    Only the form of a single proposal sends `warned` and `target`, so a bulk approval accepts no
    warning.
    """
    if target := item["target"]:
        seen_key = visit.form.get("target", target["key"])
        if not name.startswith("change:") or seen_key != target["key"]:
            raise Conflict("It disagrees with a memory that was stored after you opened the page.")
    if review_warnings.of_item(item).keys() - visit.form.getlist("warned"):
        raise Conflict("Read its warning first. You can still approve it.")


def _approve(visit: Visit, item: JsonObject, edited_text: str | None, *, keeps_both: bool) -> None:
    arguments = {"candidateId": item["proposal"]["id"], "content": edited_text}
    if item["target"] and not keeps_both:
        # `seen` is the version of the memory that the page showed.
        visit.call("apply_memory_update_candidate", **arguments, baseVersion=visit.form.get("seen"))
    else:
        visit.call("promote_memory_candidate", **arguments, allowWarnings=bool(item["warnings"]))


def _reject(visit: Visit, item: JsonObject) -> None:
    reason = visit.form.get("reason", "").strip() or "Rejected in the console."
    visit.call("reject_memory_candidate", candidateId=item["proposal"]["id"], reason=reason)


def _explain(
    visit: Visit, action: str, item: JsonObject, edited_text: str | None, reason: str
) -> Refusal | None:
    """Say why a proposal was not decided. Return None if it is decided as the visitor asked."""
    status = item["proposal"]["status"]
    if status == ProposalStatus.PENDING:
        return Refusal(item, reason)
    reviewer = item["proposal"]["reviewMetadata"]["reviewer"]
    wanted = ProposalStatus.REJECTED if action == "reject" else ProposalStatus.PROMOTED
    # Someone else's approval does not hold the visitor's edit.
    loses_an_edit = edited_text is not None and reviewer != visit.principal.name
    if status == wanted and not loses_an_edit:
        return None
    verb = "approved" if status == ProposalStatus.PROMOTED else status
    return Refusal(item, f"It was already {verb} by {reviewer}.")
