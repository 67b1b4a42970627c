"""Find and create scopes.

A caller names a scope by a key, such as `github.com/acme/api`, or by its path in the tree, such as
`global/project:acme/repo:api`. A scope that was created by path is "unclaimed": it has no repo.
The first write by a key that maps to that path claims the scope, and gives it that key.
"""

import re
from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import bindparam, select, update

from teamlore.common import scope_paths
from teamlore.db.database import Tx
from teamlore.scopes import namespaces
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType

# Built once, because nearly every request runs one of them.
_BY_ALIAS = select(Scope).join(ScopeAlias).where(ScopeAlias.alias == bindparam("alias"))
_BY_PATH = select(Scope).where(Scope.path == bindparam("path"))


@dataclass(frozen=True)
class ScopeName:
    """What a caller calls a scope, which need not exist yet."""

    type: ScopeType
    key: str
    # Only local and private scopes have an owner.
    owner: str | None = None

    @property
    def alias(self) -> str:
        """The name as one string, as in the table of aliases and in a token's grants."""
        if self.owner:
            return f"{self.type}:{quote(self.owner, safe='')}:{self.key}"
        return f"{self.type}:{self.key}"


SHARED = ScopeName(ScopeType.SHARED, scope_paths.ROOT)


def name_of_path(path: str) -> ScopeName:
    if path == scope_paths.ROOT:
        return SHARED
    level, _ = scope_paths.leaf(path)
    return ScopeName(ScopeType(level), path)


def natural_path(name: ScopeName) -> str:
    """Return the path that a scope of this name gets, unless another scope is there already."""
    if name == SHARED or _is_a_path(name):
        return name.key
    return f"{natural_path(_parent_name(name))}/{_segment(name)}"


def at_path(tx: Tx, path: str) -> Scope | None:
    return tx.scalar(_BY_PATH, {"path": path})


def find(tx: Tx, name: ScopeName) -> Scope | None:
    """Find the scope of this name, or the unclaimed one at its path."""
    scope = tx.scalar(_BY_ALIAS, {"alias": name.alias})
    if scope:
        return scope
    scope = at_path(tx, natural_path(name))
    if scope and (scope.is_unclaimed or _is_a_path(name)):
        return scope
    return None


def private_name(repo_name: ScopeName, repo: Scope | None, owner: str) -> ScopeName:
    """Name a person's private part of a repo. All of the repo's keys lead to the same one."""
    key = repo.key if repo and not repo.is_unclaimed else repo_name.key
    return ScopeName(ScopeType.PRIVATE, key, owner)


def current_key(tx: Tx, repo_key: str) -> str:
    """Return the key that a repo is stored under. It is another one after a rename."""
    repo = find(tx, ScopeName(ScopeType.REPO, repo_key))
    return repo.key if repo and not repo.is_unclaimed else repo_key


def find_private(tx: Tx, name: ScopeName) -> Scope | None:
    """As `find`, with one statement: a private scope is never unclaimed."""
    return tx.scalar(_BY_ALIAS, {"alias": name.alias})


def repo_of(tx: Tx, part: Scope) -> Scope | None:
    """Find the repo that a private scope or a namespace is a part of."""
    repo_key, _ = namespaces.split(part.key)
    return find(tx, ScopeName(ScopeType.REPO, repo_key))


def ensure(tx: Tx, name: ScopeName) -> Scope:
    """Return the scope of this name. Create it if it is missing, and claim it if unclaimed."""
    scope = find(tx, name)
    if scope and not _can_claim(scope, name):
        return scope
    # Two first writes to one repo must not each make a scope.
    tx.lock("scopes")
    if scope:
        # Another writer may have claimed it while we waited for the lock.
        tx.refresh(scope)
    scope = find(tx, name) or _create(tx, name)
    if _can_claim(scope, name):
        scope.key = name.key
    add_alias = tx.upsert(ScopeAlias).values(alias=name.alias, scope_id=scope.id)
    tx.execute_and_count(add_alias.on_conflict_do_nothing())
    return scope


def aliases_of(tx: Tx, scope: Scope) -> list[str]:
    """List the names that lead to a scope, which include those from before a rename."""
    aliases = select(ScopeAlias.alias).filter_by(scope_id=scope.id)
    return list(tx.scalars(aliases.order_by(ScopeAlias.alias)))


def forward(tx: Tx, old: Scope, new: Scope) -> None:
    """Make every key of one scope lead to another."""
    tx.execute_and_count(update(ScopeAlias).filter_by(scope_id=old.id).values(scope_id=new.id))


def ancestors(tx: Tx, scope: Scope | None) -> list[Scope]:
    """List the scopes above this one, nearest first.

    None stands for a repo with nothing stored yet, which still sits under the root.
    """
    paths = [scope_paths.ROOT]
    if scope:
        # The chain starts with the scope's own path.
        paths = scope_paths.chain(scope.path)[1:]
    nearest_first = select(Scope).where(Scope.path.in_(paths)).order_by(Scope.path.desc())
    return list(tx.scalars(nearest_first))


def graft(tx: Tx, foreign: Scope, parent_id: int | None) -> Scope:
    """Copy a scope of another store into this one. The caller adds its aliases."""
    path = foreign.path
    if parent_id:
        parent = tx.get_one(Scope, parent_id)
        last_segment = foreign.path.split("/")[-1]
        path = _free_path(tx, f"{parent.path}/{last_segment}")
    scope = Scope(
        parent_id=parent_id,
        path=path,
        type=foreign.type,
        key=foreign.key,
        owner=foreign.owner,
        created_at=foreign.created_at,
    )
    tx.add(scope)
    tx.flush()
    return scope


def _create(tx: Tx, name: ScopeName) -> Scope:
    scope = Scope(path=scope_paths.ROOT, type=name.type, key=name.key, owner=name.owner)
    if name != SHARED:
        parent = ensure(tx, _parent_name(name))
        scope.parent_id = parent.id
        scope.path = _free_path(tx, f"{parent.path}/{_segment(name)}")
    tx.add(scope)
    tx.flush()
    return scope


def _parent_name(name: ScopeName) -> ScopeName:
    """Name the scope above this one: `host/acme/api` sits under the project `host/acme`."""
    prefix, _, _ = name.key.rpartition("/")
    if _is_a_path(name):
        return name_of_path(prefix)
    # A prefix with no slash is only a host, as in `host/api`, and is no project.
    if name.type is ScopeType.REPO and "/" in prefix:
        return ScopeName(ScopeType.PROJECT, prefix)
    return SHARED


def _segment(name: ScopeName) -> str:
    """Return the last part of the scope's path, such as `repo:api`."""
    # Both "github.com/acme/api" and "global/project:acme/repo:api" give "api".
    label = re.split("[/:]", name.key)[-1]
    if not _is_a_path(name):
        label = scope_paths.slug(label) or "unnamed"
    return f"{name.type}:{label}"


def _is_a_path(name: ScopeName) -> bool:
    """Say whether the name's key is a path in the tree, ending in a scope of the name's type."""
    if not scope_paths.is_below_root(name.key):
        return False
    level, _ = scope_paths.leaf(name.key)
    return level == name.type


def _can_claim(scope: Scope, name: ScopeName) -> bool:
    """Say whether this name would give an unclaimed scope a key other than its path."""
    return scope.is_unclaimed and scope.key != name.key


def _free_path(tx: Tx, wanted: str) -> str:
    """Return the wanted path or, if it is taken, that path with a free suffix: `-2`, `-3`..."""
    taken = set(tx.scalars(select(Scope.path).where(Scope.path.startswith(wanted))))
    path = wanted
    number = 1
    while path in taken:
        number += 1
        path = f"{wanted}-{number}"
    return path
