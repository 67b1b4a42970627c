"""Which scopes a token reaches. Its holder's own local scopes need no grant."""

from sqlalchemy import ColumnElement, Select, and_, false, or_, select, true

from teamlore.access.principal import EVERY_SCOPE, Principal
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes.keys import normalise_key
from teamlore.scopes.models import Scope, ScopeType
from teamlore.scopes.tree import ScopeName


def parse_grant(text: str) -> str:
    kind, _, key = text.strip().partition(":")
    if kind == "*" and key in ("", "*"):
        return EVERY_SCOPE
    if kind == ScopeType.SHARED and not key:
        return "shared:global"
    if kind in (ScopeType.REPO, ScopeType.SHARED) and key and (key == "*" or "*" not in key):
        return f"{kind}:{normalise_key(key)}"
    raise InvalidRequest("A scope grant is repo:KEY, repo:*, shared or *:*.")


def require_scope(principal: Principal, name: ScopeName) -> None:
    """It fails alike whether or not the scope exists."""
    granted = not principal.scopes.isdisjoint({EVERY_SCOPE, f"{name.type}:*", name.alias})
    if not (granted or name.owner == principal.name):
        raise Forbidden(f"This token has no grant for {name.alias}.")


def reachable_scope_ids(principal: Principal) -> Select[int]:
    granted = or_(false(), *map(_matching, sorted(principal.scopes)))
    # Never correlated, since it is also used inside queries on the scopes themselves.
    return (
        select(Scope.id)
        .correlate(None)
        .where(or_(Scope.owner == principal.name, and_(Scope.owner.is_(None), granted)))
    )


def _matching(grant: str) -> ColumnElement[bool]:
    kind, _, key = grant.partition(":")
    return and_(
        true() if kind == "*" else Scope.type == kind, true() if key == "*" else Scope.key == key
    )
