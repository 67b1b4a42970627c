"""Share a private conversation with its repo's team."""

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.admin import sharing
from teamlore.common.shapes import Shape
from teamlore.erasure import vectors
from teamlore.errors import Conflict, InvalidRequest
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation


class ShareSession(Scoped):
    session_id: Name


class SharedSession(Shape):
    session_id: str
    added: int


@operation(Capability.WRITE, ONLY_IN_ALL)
def share_session(call: Call, request: ShareSession) -> SharedSession:
    """Let the team read one of your private conversations, and its later turns. Only a person can,
    and not their agent."""
    call.principal.require_person()
    if not request.is_about_a_repo:
        raise InvalidRequest("Only a repo has private conversations.")
    session = call.session(request, request.session_id)
    if session.is_feed or not call.reach(request).is_private(session.scope_id):
        raise Conflict("This is not a private conversation.", code="not_private")

    repo = tree.ensure(call.tx, call.scope_name(request, ScopeType.REPO))
    added = sharing.share(call.tx, session, repo.id, call.principal.name)
    audit_log.record(
        call.tx, call.principal, "share_session", scope_id=repo.id, subject=session.external_id
    )
    call.commit()
    vectors.delete_unused(call.backend.database)
    return SharedSession(session_id=session.external_id, added=added)
