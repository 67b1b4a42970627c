"""Let a person take back a conversation of their own."""

from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.erasure import forgetting
from teamlore.errors import InvalidRequest, NotFound
from teamlore.evidence import references, sessions
from teamlore.evidence.models import Session
from teamlore.reading import conversations, lookup, syntax
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Moment, Name
from teamlore_gateway.call import Call
from teamlore_gateway.purging import (
    PurgeRequest,
    PurgeResult,
    finish_purge,
    start_purge,
    visible_plans,
)
from teamlore_gateway.registry import ONLY_IN_ALL, operation


class ForgetSession(PurgeRequest):
    session_id: Annotated[Name, Field(description="Its id, or a reference such as 7b0e5c1a.")]
    # The turns that only the caller's machine has, with their times. Only `teamlore forget` sends
    # it. With it, a conversation that was never uploaded can be forgotten too.
    unsent_turns: SkipJsonSchema[dict[Name, Moment] | None] = None
    # Counting them reads the whole search index, and the console does not show their number.
    count_vectors: SkipJsonSchema[bool] = True


class Forgotten(PurgeResult):
    session_id: str
    # Who began it.
    author: str
    # Only in a dry run, and only if this repo has its turns.
    title: str | None
    # The repos that it is stored under.
    scope_keys: list[str]
    # The reviewed memories that go, or that go back to an earlier version.
    erased_reviewed_keys: list[str]


@operation(Capability.WRITE, ONLY_IN_ALL)
def forget_session(call: Call, request: ForgetSession) -> Forgotten:
    """Erase a conversation that you began, and all that was made from it, reviewed memory too. No
    upload brings it back. Only a person can, and not their agent."""
    principal = call.principal
    principal.require_person()
    start_purge(call, dry_run=request.dry_run)
    tx = call.tx
    session_id = _whole_id(call, request)
    in_repo = call.find_sessions(request, session_id)
    author = forgetting.author_to_forget_for(tx, in_repo, principal)
    parts = forgetting.parts_of(tx, author, session_id, in_repo, call.visible_scope_ids)
    copies = forgetting.sessions_with_copies(tx, session_id, parts, call.visible_scope_ids)
    title = _title(call, request, in_repo) if request.dry_run else None

    if request.dry_run:
        plans = forgetting.preview(tx, parts)
    else:
        unsent_turns = request.unsent_turns or {}
        plans = forgetting.forget(tx, author, session_id, parts, unsent_turns, principal)
    visible = visible_plans(call, plans)
    scope_ids = [plan.scope_id for plan in visible]
    if not request.dry_run:
        _audit(call, session_id, scope_ids)
    scope_keys = {tx.get_one(Scope, scope_id).key for scope_id in scope_ids}

    result = finish_purge(call, plans, dry_run=request.dry_run, count_vectors=request.count_vectors)
    for other_id in copies:
        result.warnings.append(f"The conversation {other_id} has copies of some of its turns.")
    return Forgotten(
        **dict(result),
        session_id=session_id,
        author=author,
        title=title,
        scope_keys=sorted(scope_keys),
        erased_reviewed_keys=sorted(key for plan in visible for key in plan.erased_reviewed),
    )


def _audit(call: Call, session_id: str, scope_ids: list[int]) -> None:
    tx = call.tx
    principal = call.principal
    for scope_id in scope_ids:
        audit_log.record(tx, principal, "forget_session", scope_id=scope_id, subject=session_id)
    if not scope_ids:
        audit_log.record(tx, principal, "forget_session", subject=session_id)


def _title(call: Call, request: ForgetSession, in_repo: list[Session]) -> str | None:
    with_turns = [session for session in in_repo if session.has_turns]
    if not with_turns or not call.principal.can(Capability.READ):
        return None
    return conversations.describe(call.tx, call.reach(request), with_turns)[0].title


def _whole_id(call: Call, request: ForgetSession) -> str:
    """Read the request's reference as `resolve_reference` does."""
    reference = request.session_id
    # This comes first, because it checks the caller's grant.
    if call.find_sessions(request, reference) or request.unsent_turns is not None:
        return reference
    # An error about an ambiguous reference quotes what it could mean.
    call.principal.require(Capability.READ)
    reach = call.reach(request)
    try:
        target = lookup.find(call.tx, reach, reference)
    except NotFound as error:
        if error.code == "reference_not_found":
            raise sessions.unknown_session(reference) from None
        if error.code != "session_purged":
            raise
        # It may still be on the caller's machine, and a mere purge does not hold in other repos.
        name = syntax.parse(reference).name
        return references.sessions_named(call.tx, reach.own_ids, name, limit=1)[0].external_id
    if not isinstance(target, lookup.Place):
        kind = type(target).__name__.lower()
        raise InvalidRequest(f"That is a {kind}, and only a conversation can be forgotten.")
    return target.session.external_id
