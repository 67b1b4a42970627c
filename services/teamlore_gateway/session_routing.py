"""Choose whether new turns go to a repo's session, or to the caller's private one."""

from collections.abc import Sequence

from teamlore.evidence import privacy, sessions
from teamlore.evidence.models import FEED_SESSIONS, Session
from teamlore.evidence.sessions import NewEvent
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.call import Call


def lock_session(
    call: Call,
    request: Scoped,
    session_id: str,
    events: Sequence[NewEvent] = (),
    parents: Sequence[str] = (),
) -> Session:
    """Lock the session that takes these turns, and create it if there is none.

    A private conversation stays private until it is shared, and a shared one stays shared.
    """
    tx = call.tx
    public, private = call.public_and_private(request)
    scope = private if request.scope == "private" else public
    scope_type: str = request.scope
    if private and session_id not in FEED_SESSIONS:
        if found := sessions.find(tx, private.id, session_id):
            # Read it again under the lock, since it may be being shared right now.
            session = sessions.lock(tx, found.id)
            if session.shared_at is None:
                return session
            scope = public
            scope_type = ScopeType.REPO
        elif privacy.continues_one(tx, private.id, session_id, events, parents):
            scope = private

    if scope is None or scope.is_unclaimed:
        scope = tree.ensure(tx, call.scope_name(request, scope_type))
    session = sessions.lock_or_create(tx, scope.id, session_id, call.principal.name)
    if scope.is_private and public and not session.is_feed and session.last_seq == 0:
        privacy.copy_public_start(tx, session, public.id)
    return session
