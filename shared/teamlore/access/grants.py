"""Decide which scopes a token reaches. Its holder's own local scopes need no grant."""

from sqlalchemy import ColumnElement, Select, and_, false, or_, select, true

from teamlore.access.principal import EVERY_SCOPE, Principal
from teamlore.common.scope_keys import normalise_key
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes.models import Scope, ScopeType
from teamlore.scopes.tree import SHARED, ScopeName, natural_path


def parse_grant(text: str) -> str:
    """Check a grant as a person typed it, and return it as it is stored."""
    scope_type, _, key = text.strip().partition(":")
    if scope_type == "*" and key in ("", "*"):
        return EVERY_SCOPE
    if scope_type == ScopeType.SHARED and not key:
        return SHARED.alias
    is_partial_wildcard = "*" in key and key != "*"
    if scope_type in (ScopeType.REPO, ScopeType.SHARED) and key and not is_partial_wildcard:
        return f"{scope_type}:{normalise_key(key)}"
    raise InvalidRequest("A scope grant is repo:KEY, repo:*, shared or *:*.")


def allows(principal: Principal, name: ScopeName) -> bool:
    """Say whether the principal may use the scope with this name."""
    if name.type is ScopeType.PROJECT:
        # Many repos read a project, so it goes with the grant for the shared root.
        name = SHARED
    if name.owner == principal.name:
        return True
    sufficient_grants = (EVERY_SCOPE, f"{name.type}:*", name.alias)
    return any(grant in principal.scopes for grant in sufficient_grants)


def require_scope(principal: Principal, name: ScopeName) -> None:
    """Refuse a scope that the principal may not use, whether or not the scope exists."""
    if not allows(principal, name):
        raise Forbidden(f"This token has no grant for {name.alias}.")


def reachable_scope_ids(principal: Principal) -> Select[int]:
    """Select the ids of all scopes that the principal may use."""
    is_granted = or_(false(), *[_matches(grant) for grant in sorted(principal.scopes)])
    if not principal.has_every_scope:
        if allows(principal, SHARED):
            is_granted |= Scope.type == ScopeType.PROJECT
        # A session's scope goes with the scope that it is in.
        parents = select(Scope.id).correlate(None).where(is_granted)
        is_granted |= (Scope.type == ScopeType.SESSION) & Scope.parent_id.in_(parents)
    is_reachable = or_(Scope.owner == principal.name, and_(Scope.owner.is_(None), is_granted))
    # Never correlated, since it is also used inside queries on the scopes themselves.
    return select(Scope.id).correlate(None).where(is_reachable)


def _matches(grant: str) -> ColumnElement[bool]:
    """Match the scopes that one grant names."""
    scope_type, _, key = grant.partition(":")
    if grant == EVERY_SCOPE:
        return true()
    if key == "*":
        return Scope.type == scope_type
    is_unclaimed = Scope.key == natural_path(ScopeName(ScopeType(scope_type), key))
    return (Scope.type == scope_type) & or_(Scope.key == key, Scope.path == key, is_unclaimed)
