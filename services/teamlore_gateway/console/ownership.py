"""Share or forget a conversation. Each has a page that says what will happen, and then a form."""

from starlette.responses import RedirectResponse, Response

from teamlore.common.json_types import JsonObject
from teamlore.errors import Conflict
from teamlore_gateway.console.rendering import link
from teamlore_gateway.console.visit import Visit


def confirm_sharing(visit: Visit) -> Response:
    resolved = visit.call("resolve_reference", **visit.scope, reference=visit.parameter("id"))
    conversation = resolved["conversation"]
    if conversation is None or not conversation["private"]:
        raise Conflict("This is not a private conversation.", code="not_private")
    return visit.show("share.html", conversation=conversation)


def share(visit: Visit) -> Response:
    try:
        visit.call("share_session", **_arguments(visit))
    except Conflict as error:
        # A second click finds it shared already.
        if error.code != "not_private":
            raise
    page = link("session", scope=visit.parameter("scope"), id=visit.form["id"], done="shared")
    return RedirectResponse(page, 303)


def confirm_forgetting(visit: Visit) -> Response:
    session_id = visit.parameter("id")
    preview = visit.call(
        "forget_session", **visit.scope, sessionId=session_id, dryRun=True, countVectors=False
    )
    return visit.show("forget.html", preview=preview)


def forget(visit: Visit) -> Response:
    result = visit.call("forget_session", **_arguments(visit), countVectors=False)
    return visit.show("forgotten.html", warnings=result["warnings"])


def _arguments(visit: Visit) -> JsonObject:
    # The form holds the whole id of the conversation that the visitor was asked about.
    return visit.scope | {"sessionId": visit.form.get("id")}
