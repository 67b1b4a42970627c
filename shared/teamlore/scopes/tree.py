"""Find and create scopes."""

import itertools
import re
from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import bindparam, select

from teamlore.common import scope_paths
from teamlore.db.database import Tx
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType

_BY_ALIAS = select(Scope).join(ScopeAlias).where(ScopeAlias.alias == bindparam("alias"))
_BY_PATH = select(Scope).where(Scope.path == bindparam("path"))


@dataclass(frozen=True)
class ScopeName:
    type: ScopeType
    key: str
    owner: str | None = None

    @property
    def alias(self) -> str:
        owner = f"{quote(self.owner, safe='')}:" if self.owner else ""
        return f"{self.type}:{owner}{self.key}"


SHARED = ScopeName(ScopeType.SHARED, scope_paths.ROOT)


def name_of_path(path: str) -> ScopeName:
    return (
        SHARED
        if path == scope_paths.ROOT
        else ScopeName(ScopeType(scope_paths.leaf(path)[0]), path)
    )


def natural_path(name: ScopeName) -> str:
    """Where a scope of this name goes, unless another is there."""
    if name == SHARED or _is_a_path(name):
        return name.key
    return f"{natural_path(_parent_name(name))}/{_segment(name)}"


def at_path(tx: Tx, path: str) -> Scope | None:
    return tx.scalar(_BY_PATH, {"path": path})


def find(tx: Tx, name: ScopeName) -> Scope | None:
    if scope := tx.scalar(_BY_ALIAS, {"alias": name.alias}):
        return scope
    scope = at_path(tx, natural_path(name))
    return scope if scope and (scope.is_unclaimed or _is_a_path(name)) else None


def ensure(tx: Tx, name: ScopeName) -> Scope:
    if (scope := find(tx, name)) and not _can_claim(scope, name):
        return scope
    # Two first writes to one repo must not each make a scope.
    tx.lock("scopes")
    if scope:
        tx.refresh(scope)
    scope = find(tx, name) or _create(tx, name)
    if _can_claim(scope, name):
        scope.key = name.key
    alias = tx.upsert(ScopeAlias).values(alias=name.alias, scope_id=scope.id)
    tx.rows_changed(alias.on_conflict_do_nothing())
    return scope


def ancestors(tx: Tx, scope: Scope | None) -> list[Scope]:
    """Nearest first. A repo with nothing stored yet still sits under the root."""
    above = scope_paths.chain(scope.path)[1:] if scope else [scope_paths.ROOT]
    return list(tx.scalars(select(Scope).where(Scope.path.in_(above)).order_by(Scope.path.desc())))


def graft(tx: Tx, foreign: Scope, parent_id: int | None) -> Scope:
    """Copy a scope of another store. Its aliases are the caller's to add."""
    path = foreign.path
    if parent_id:
        path = _free_path(tx, f"{tx.get_one(Scope, parent_id).path}/{path.rpartition('/')[2]}")
    kept = {name: getattr(foreign, name) for name in ("type", "key", "owner", "created_at")}
    tx.add(scope := Scope(parent_id=parent_id, path=path, **kept))
    tx.flush()
    return scope


def _create(tx: Tx, name: ScopeName) -> Scope:
    parent = None if name == SHARED else ensure(tx, _parent_name(name))
    scope = Scope(
        parent_id=parent.id if parent else None,
        path=_free_path(tx, f"{parent.path}/{_segment(name)}") if parent else scope_paths.ROOT,
        type=name.type,
        key=name.key,
        owner=name.owner,
    )
    tx.add(scope)
    tx.flush()
    return scope


def _parent_name(name: ScopeName) -> ScopeName:
    """`host/acme/api` sits under the project `host/acme`."""
    owner = name.key.rpartition("/")[0]
    if _is_a_path(name):
        return name_of_path(owner)
    if name.type is ScopeType.REPO and "/" in owner:
        return ScopeName(ScopeType.PROJECT, owner)
    return SHARED


def _segment(name: ScopeName) -> str:
    last_part = re.split("[/:]", name.key)[-1]
    return (
        f"{name.type}:{last_part if _is_a_path(name) else scope_paths.slug(last_part) or 'unnamed'}"
    )


def _is_a_path(name: ScopeName) -> bool:
    return scope_paths.is_below_root(name.key) and scope_paths.leaf(name.key)[0] == name.type


def _can_claim(scope: Scope, name: ScopeName) -> bool:
    return scope.is_unclaimed and scope.key != name.key


def _free_path(tx: Tx, path: str) -> str:
    taken = set(tx.scalars(select(Scope.path).where(Scope.path.startswith(path))))
    choices = itertools.chain([path], (f"{path}-{number}" for number in itertools.count(2)))
    return next(choice for choice in choices if choice not in taken)
