"""Look scopes up by their paths in the tree.

Only the root, projects, repos and sessions are covered. Local scopes, and shared ones with a name,
are not addressed by path.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Select, select

from teamlore.common import scope_paths
from teamlore.db.database import Tx
from teamlore.scopes.models import Scope, ScopeIds, ScopeType

# The levels below the root, from the top down.
LEVELS = (ScopeType.PROJECT, ScopeType.REPO, ScopeType.SESSION)


def ids_among(scope_ids: ScopeIds) -> Select[int]:
    """Select the ids, among `scope_ids`, of the scopes that are addressed by path."""
    has_a_path = Scope.type.in_(LEVELS) | (Scope.path == scope_paths.ROOT)
    return select(Scope.id).where(has_a_path, Scope.id.in_(scope_ids))


def paths_of(
    tx: Tx,
    scope_ids: ScopeIds,
    *,
    at: Collection[str] | None = None,
    under: str | None = None,
) -> dict[int, str]:
    """Map the scopes' ids to their paths, in the order of the paths.

    `at` keeps only the scopes at those paths, and `under` only that path's subtree.
    """
    statement = ids_among(scope_ids).add_columns(Scope.path).order_by(Scope.path)
    if at is not None:
        statement = statement.where(Scope.path.in_(at))
    if under is not None:
        statement = statement.where((Scope.path == under) | Scope.path.startswith(f"{under}/"))
    return dict(tx.execute(statement).all())


def at_paths(tx: Tx, paths: Collection[str]) -> Sequence[Scope]:
    """Find the scopes at these paths, without checking anyone's grants."""
    return tx.scalars(select(Scope).where(Scope.path.in_(paths))).all()


def ids_above(tx: Tx, scope_ids: ScopeIds) -> Select[int]:
    """Select the ids of these scopes and of all their ancestors, including the root."""
    paths = {scope_paths.ROOT}
    for path in paths_of(tx, scope_ids).values():
        paths.update(scope_paths.chain(path))
    return select(Scope.id).where(Scope.path.in_(paths))
