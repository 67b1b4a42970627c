"""What has been spent today and this month. Every report takes its figures from here.

"Spent" is the cost of the provider calls that have ended, in batches or not. The worst case of a
call in flight is "reserved", and is reported apart.
"""

from sqlalchemy import Select, select

from teamlore.access import grants
from teamlore.access.principal import Principal
from teamlore.db.database import Tx
from teamlore.scopes.models import Scope, ScopeIds, ScopeType
from teamlore.spend import budgets, usage
from teamlore.spend.usage import CallFilter, Sums

_EVERY_REPO = f"{ScopeType.REPO}:*"


def is_partial(principal: Principal) -> bool:
    """Say whether the principal is told the spend of some scopes only, and not the team's."""
    return not principal.has_every_scope and _EVERY_REPO not in principal.scopes


def scopes_counted_for(principal: Principal) -> ScopeIds | None:
    """Return the scopes whose spend the principal is told, or None for the whole team's."""
    if not is_partial(principal):
        return None
    return with_private_parts(grants.reachable_scope_ids(principal))


def with_private_parts(scope_ids: ScopeIds) -> Select[int]:
    """Add everyone's private parts of these repos, since their cost is booked on the repo."""
    is_given = Scope.id.in_(scope_ids)
    repo_keys = select(Scope.key).correlate(None).where(is_given, Scope.type == ScopeType.REPO)
    is_private_part = (Scope.type == ScopeType.PRIVATE) & Scope.key.in_(repo_keys)
    return select(Scope.id).correlate(None).where(is_given | is_private_part)


def in_period(tx: Tx, period: str, scope_ids: ScopeIds | None = None) -> Sums:
    """Add up the calls of this UTC day or month, in these scopes or in all."""
    today = tx.now().date()
    first_day = today if period == budgets.DAY else today.replace(day=1)
    return usage.total(tx, CallFilter(scope_ids=scope_ids, since=first_day, until=today))
