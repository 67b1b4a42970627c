"""Move a scope to a new name, together with the scopes, grants and workspaces that depend on it.

A rename is a move from one repo's key to another, after which the old key leads to the new scope.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import delete, func, select, update

from teamlore.access import audit_log
from teamlore.access.models import AuditEntry
from teamlore.access.principal import Principal
from teamlore.admin import repo_references, scope_caps, scope_clashes, scope_migration
from teamlore.admin.scope_clashes import Clash
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.memories import import_names
from teamlore.scopes import key_locks, namespaces, tree
from teamlore.scopes.models import NO_SCOPE_ID, Scope, ScopeAlias, ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore.sleep.models import Cycle


@dataclass(frozen=True)
class Move:
    old_name: ScopeName
    new_name: ScopeName
    # Whether the old name then leads to the new scope.
    forward: bool
    # If false, a name that both scopes use blocks the move.
    keep_both: bool

    @property
    def is_between_repos(self) -> bool:
        return self.old_name.type is ScopeType.REPO and self.new_name.type is ScopeType.REPO

    @property
    def is_rename(self) -> bool:
        return self.forward and self.is_between_repos


class Along(Shape):
    """What follows a scope's rows. People's own scopes do too, and are not counted."""

    caps: int = 0
    sleep_cycles: int = 0
    session_scopes: int = 0
    grants: int = 0
    workspaces: int = 0


@dataclass
class Outcome:
    # Whether the old name has a scope.
    found: bool
    # By table: how many rows the old scope held.
    counts: dict[str, int]
    along: Along = field(default_factory=Along)
    clashes: list[Clash] = field(default_factory=list)
    # None if nothing was moved.
    chunks_moved: int | None = None


class _Pair(NamedTuple):
    old: Scope
    new: Scope


def run(tx: Tx, move: Move, by: Principal, *, dry_run: bool) -> Outcome:
    """Make the move, or say what it would take. If nothing was moved, the caller must roll back."""
    if not dry_run:
        _keep_writers_out(tx, move.old_name)
    old = _find_old(tx, move)
    if old is None:
        return Outcome(found=False, counts=scope_migration.count_rows(tx, NO_SCOPE_ID))
    new = _ensure_new(tx, old, move.new_name, move)
    if dry_run:
        return _survey(tx, move, old, new)

    pairs = [_Pair(old, new), *_dependent_pairs(tx, move, old, new)]
    scope_migration.lock(tx, [pair.old.id for pair in pairs], [pair.new.id for pair in pairs])
    outcome = _survey(tx, move, old, new)
    if outcome.clashes and not move.keep_both:
        return outcome

    outcome.chunks_moved = scope_migration.move(tx, old, new)
    for pair in pairs[1:]:
        scope_migration.move(tx, pair.old, pair.new)
    if move.is_rename:
        repo_references.repoint(tx, old, new)
        for pair in pairs:
            entries = update(AuditEntry).filter_by(scope_id=pair.old.id)
            tx.execute_and_count(entries.values(scope_id=pair.new.id))
    if move.forward:
        for pair in pairs:
            tree.forward(tx, pair.old, pair.new)
    else:
        for pair in pairs:
            import_names.record_move(tx, pair.old, pair.new)
    _record(tx, move, old, new, by)
    return outcome


def _keep_writers_out(tx: Tx, name: ScopeName) -> None:
    keys = {name.key}
    if scope := tree.find(tx, name):
        keys |= repo_references.keys_of(tx, scope)
    key_locks.take(tx, keys)
    # The scope may have changed during the wait.
    tx.expire_all()


def _find_old(tx: Tx, move: Move) -> Scope | None:
    old = tree.find(tx, move.old_name)
    if old is None:
        # A repo that holds only private conversations or namespaces has no scope of its own yet.
        key = move.old_name.key
        has_parts = _personal_scopes(tx, move, [key]) or _namespace_scopes(tx, move, key)
        if move.is_between_repos and has_parts:
            return tree.ensure(tx, move.old_name)
        return None
    # After a rename, a caller that names the old path still writes to the scope that was left.
    former = _created_as(tx, move.old_name)
    if former and any(scope_migration.count_rows(tx, former.id).values()):
        return former
    return old


def _ensure_new(tx: Tx, old: Scope, name: ScopeName, move: Move) -> Scope:
    """Return the scope of this name that `old` moves into."""
    if tree.find(tx, name) is not old:
        return tree.ensure(tx, name)
    # The name leads here already. It may be one that the scope had before, and now gets back.
    former = _created_as(tx, name)
    if former is None or former is old or not move.is_rename:
        raise InvalidRequest("The two keys name one scope.")
    tx.execute_and_count(delete(ScopeAlias).filter_by(alias=name.alias))
    tx.add(ScopeAlias(alias=name.alias, scope_id=former.id))
    return former


def _created_as(tx: Tx, name: ScopeName) -> Scope | None:
    """Find the scope that has this name as its own, wherever the name leads now."""
    return tx.scalar(select(Scope).filter_by(type=name.type, key=name.key, owner=name.owner))


def _dependent_pairs(tx: Tx, move: Move, old: Scope, new: Scope) -> list[_Pair]:
    """Pair each scope that follows a repo with the one that it moves into."""
    pairs = []
    for personal in _personal_scopes(tx, move, [old.key, move.old_name.key]):
        name = ScopeName(ScopeType(personal.type), new.key, personal.owner)
        pairs.append(_Pair(personal, _ensure_new(tx, personal, name, move)))
    for part in _namespace_scopes(tx, move, old.key):
        _, namespace = namespaces.split(part.key)
        name = ScopeName(ScopeType.REPO, namespaces.key_of(new.key, namespace))
        pairs.append(_Pair(part, _ensure_new(tx, part, name, move)))
    for child in _session_scopes(tx, move, old):
        name = tree.name_of_path(new.path + child.path.removeprefix(old.path))
        pairs.append(_Pair(child, _ensure_new(tx, child, name, move)))
    return pairs


def _personal_scopes(tx: Tx, move: Move, keys: list[str]) -> list[Scope]:
    """List people's scopes that follow. Private conversations are a part of their repo."""
    types = []
    if move.is_between_repos:
        types.append(ScopeType.PRIVATE)
    if move.is_rename:
        types.append(ScopeType.LOCAL)
    personal = select(Scope).where(Scope.type.in_(types), Scope.key.in_(keys))
    return list(tx.scalars(personal.order_by(Scope.id)))


def _namespace_scopes(tx: Tx, move: Move, repo_key: str) -> list[Scope]:
    """List the namespaces that follow. None does if the repo itself moves into a namespace."""
    if not move.is_between_repos or namespaces.is_namespace(move.new_name.key):
        return []
    return list(namespaces.scopes_of(tx, repo_key))


def _session_scopes(tx: Tx, move: Move, repo: Scope) -> list[Scope]:
    if not move.is_rename:
        return []
    return list(tx.scalars(select(Scope).filter_by(parent_id=repo.id).order_by(Scope.id)))


def _survey(tx: Tx, move: Move, old: Scope, new: Scope) -> Outcome:
    along = Along(
        caps=scope_caps.count(tx, old.id),
        sleep_cycles=tx.scalars(select(func.count()).where(Cycle.scope_id == old.id)).one(),
        session_scopes=len(_session_scopes(tx, move, old)),
    )
    if move.is_rename:
        along.grants = len(repo_references.tokens_to_extend(tx, old, new))
        along.workspaces = len(repo_references.changed_workspaces(tx, old, new))
    return Outcome(
        found=True,
        counts=scope_migration.count_rows(tx, old.id),
        along=along,
        clashes=scope_clashes.find(tx, old.id, new.id),
    )


def _record(tx: Tx, move: Move, old: Scope, new: Scope, by: Principal) -> None:
    subject = f"{_label(old)} to {_label(new)}"
    if move.is_rename:
        audit_log.record(tx, by, "rename", scope_id=new.id, subject=subject)
    else:
        audit_log.record(tx, by, "migrate_scope", scope_id=old.id, subject=subject)


def _label(scope: Scope) -> str:
    return f"a {scope.type} scope" if scope.owner else scope.key
