"""Decide which scopes a token may use. A person's own scopes need no grant."""

from sqlalchemy import ColumnElement, Select, and_, false, or_, select, true

from teamlore.access.principal import EVERY_SCOPE, Principal
from teamlore.common.scope_keys import normalise_key
from teamlore.db.database import Tx
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes import namespaces, tree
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
        # A project is shared by many repos, so it needs the grant for the shared scope.
        name = SHARED
    if name.owner == principal.name:
        return True
    sufficient_grants = [EVERY_SCOPE, f"{name.type}:*", name.alias]
    if name.type is ScopeType.REPO:
        repo_key, _ = namespaces.split(name.key)
        sufficient_grants.append(ScopeName(ScopeType.REPO, repo_key).alias)
    return any(grant in principal.scopes for grant in sufficient_grants)


def require_scope(principal: Principal, name: ScopeName) -> None:
    """Refuse a scope that the principal may not use, whether or not the scope exists."""
    if not allows(principal, name):
        raise Forbidden(f"This token has no grant for {name.alias}.")


def require_scope_or_its_new_name(tx: Tx, principal: Principal, name: ScopeName) -> None:
    """Do as `require_scope`, but accept the old name of a repo that the principal may use."""
    scope = tree.find(tx, name)
    if scope and scope.type == ScopeType.REPO:
        current_name = ScopeName(ScopeType.REPO, scope.key)
        if allows(principal, current_name):
            return
    require_scope(principal, name)


def reachable_scope_ids(principal: Principal) -> Select[int]:
    """Select the ids of all scopes that the principal may use."""
    conditions = [_matches(grant) for grant in sorted(principal.scopes)]
    # `false()` is the result for a principal with no grants.
    is_granted = or_(false(), *conditions)
    if not principal.has_every_scope:
        if allows(principal, SHARED):
            is_granted |= Scope.type == ScopeType.PROJECT
        # A grant for a scope also covers the session scopes directly under it.
        parents = select(Scope.id).correlate(None).where(is_granted)
        is_granted |= (Scope.type == ScopeType.SESSION) & Scope.parent_id.in_(parents)
    # Grants never open someone else's local or private scope.
    is_own = Scope.owner == principal.name
    is_reachable = or_(is_own, and_(Scope.owner.is_(None), is_granted))
    # `correlate(None)` keeps its own FROM, even as a subquery of a query on `scopes`.
    return select(Scope.id).correlate(None).where(is_reachable)


def _matches(grant: str) -> ColumnElement[bool]:
    """Match the scopes that one grant names."""
    scope_type, _, key = grant.partition(":")
    if grant == EVERY_SCOPE:
        return true()
    if key == "*":
        return Scope.type == scope_type
    # A scope that was created by path has that path as its key, until a repo claims it.
    path = natural_path(ScopeName(ScopeType(scope_type), key))
    is_unclaimed = Scope.key == path
    is_named = (Scope.type == scope_type) & or_(Scope.key == key, Scope.path == key, is_unclaimed)
    if scope_type == ScopeType.REPO:
        return is_named | namespaces.belongs_to(key)
    return is_named
