"""Which scopes a token reaches. Its holder's own local scopes need no grant."""

from sqlalchemy import ColumnElement, Select, and_, false, or_, select, true

from teamlore.access.principal import EVERY_SCOPE, Principal
from teamlore.common.scope_keys import normalise_key
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes.models import Scope, ScopeType
from teamlore.scopes.tree import SHARED, ScopeName, natural_path


def parse_grant(text: str) -> str:
    kind, _, key = text.strip().partition(":")
    if kind == "*" and key in ("", "*"):
        return EVERY_SCOPE
    if kind == ScopeType.SHARED and not key:
        return "shared:global"
    if kind in (ScopeType.REPO, ScopeType.SHARED) and key and (key == "*" or "*" not in key):
        return f"{kind}:{normalise_key(key)}"
    raise InvalidRequest("A scope grant is repo:KEY, repo:*, shared or *:*.")


def allows(principal: Principal, name: ScopeName) -> bool:
    """Many repos read a project, so it goes with the grant for the shared root."""
    name = SHARED if name.type is ScopeType.PROJECT else name
    granted = not principal.scopes.isdisjoint({EVERY_SCOPE, f"{name.type}:*", name.alias})
    return granted or name.owner == principal.name


def require_scope(principal: Principal, name: ScopeName) -> None:
    """It fails alike whether or not the scope exists."""
    if not allows(principal, name):
        raise Forbidden(f"This token has no grant for {name.alias}.")


def reachable_scope_ids(principal: Principal) -> Select[int]:
    """A session goes with the scope that it is in."""
    granted = or_(false(), *map(_matching, sorted(principal.scopes)))
    if not principal.has_every_scope:
        if allows(principal, SHARED):
            granted |= Scope.type == ScopeType.PROJECT
        parents = select(Scope.id).correlate(None).where(granted)
        granted |= (Scope.type == ScopeType.SESSION) & Scope.parent_id.in_(parents)
    # Never correlated, since it is also used inside queries on the scopes themselves.
    return (
        select(Scope.id)
        .correlate(None)
        .where(or_(Scope.owner == principal.name, and_(Scope.owner.is_(None), granted)))
    )


def _matching(grant: str) -> ColumnElement[bool]:
    kind, _, key = grant.partition(":")
    if key == "*":
        return true() if kind == "*" else Scope.type == kind
    unclaimed = Scope.key == natural_path(ScopeName(ScopeType(kind), key))
    return (Scope.type == kind) & or_(Scope.key == key, Scope.path == key, unclaimed)
