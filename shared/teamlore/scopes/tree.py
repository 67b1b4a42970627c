"""Find and create scopes."""

import itertools
import re
from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import bindparam, select

from teamlore.db.database import Tx
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType

ROOT_PATH = "global"
_BY_ALIAS = select(Scope).join(ScopeAlias).where(ScopeAlias.alias == bindparam("alias"))


@dataclass(frozen=True)
class ScopeName:
    type: ScopeType
    key: str
    owner: str | None = None

    @property
    def alias(self) -> str:
        owner = f"{quote(self.owner, safe='')}:" if self.owner else ""
        return f"{self.type}:{owner}{self.key}"


SHARED = ScopeName(ScopeType.SHARED, ROOT_PATH)


def find(tx: Tx, name: ScopeName) -> Scope | None:
    return tx.scalar(_BY_ALIAS, {"alias": name.alias})


def ensure(tx: Tx, name: ScopeName) -> Scope:
    if scope := find(tx, name):
        return scope
    # Two first writes to one repo must not each make a scope.
    tx.lock("scopes")
    return find(tx, name) or _create(tx, name)


def ancestors(tx: Tx, scope: Scope | None) -> list[Scope]:
    """Nearest first. A repo with nothing stored yet still sits under the root."""
    segments = scope.path.split("/")[:-1] if scope else [ROOT_PATH]
    paths = ["/".join(segments[: end + 1]) for end in range(len(segments))]
    return list(tx.scalars(select(Scope).where(Scope.path.in_(paths)).order_by(Scope.path.desc())))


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
        path=_free_path(tx, f"{parent.path}/{_segment(name)}") if parent else ROOT_PATH,
        type=name.type,
        key=name.key,
        owner=name.owner,
    )
    tx.add(scope)
    tx.flush()
    tx.add(ScopeAlias(alias=name.alias, scope_id=scope.id))
    tx.flush()
    return scope


def _parent_name(name: ScopeName) -> ScopeName:
    """`host/acme/api` sits under the project `host/acme`."""
    owner = name.key.rpartition("/")[0]
    if name.type is ScopeType.REPO and "/" in owner:
        return ScopeName(ScopeType.PROJECT, owner)
    return SHARED


def _segment(name: ScopeName) -> str:
    last_part = re.split("[/:]", name.key)[-1].lower()
    slug = re.sub("[^a-z0-9]+", "-", last_part)[:64].strip("-") or "unnamed"
    return f"{name.type}:{slug}"


def _free_path(tx: Tx, path: str) -> str:
    taken = set(tx.scalars(select(Scope.path).where(Scope.path.startswith(path))))
    choices = itertools.chain([path], (f"{path}-{number}" for number in itertools.count(2)))
    return next(choice for choice in choices if choice not in taken)
