"""Turn a request's arguments into the name of a scope, and follow a renamed repo to its new one.

`aliases` is the setting SCOPE_ALIASES. It maps an old name to the new one, each as `type:key`.
"""

from collections.abc import Mapping
from dataclasses import replace

from teamlore.access.principal import Principal
from teamlore.common.scope_keys import canonical_name, normalise_key
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore_gateway.arguments import Scoped


def as_requested(request: Scoped, scope_type: ScopeType, person: str) -> ScopeName:
    if scope_type is ScopeType.SHARED:
        # If the request itself is for a repo, its key is not that of a shared scope.
        if request.scope == "shared" and request.scope_key:
            return ScopeName(scope_type, request.scope_key)
        return tree.SHARED
    key = normalise_key(request.scope_key or "")
    if scope_type is ScopeType.LOCAL:
        return ScopeName(scope_type, key or "default", owner=person)
    if not key:
        raise InvalidRequest(
            "Give scopeKey, such as github.com/owner/repo. The gateway never looks at a path: "
            "only teamlore's own clients turn cwd or repoPath into a key.",
            code="scope_required",
        )
    return ScopeName(scope_type, key)


def follow_alias(name: ScopeName, aliases: Mapping[str, str]) -> ScopeName:
    new_name = aliases.get(f"{name.type}:{name.key}")
    if new_name is None:
        return name
    _, _, new_key = new_name.partition(":")
    return replace(name, key=new_key)


def follow_namespace(tx: Tx, key: str, aliases: Mapping[str, str]) -> ScopeName:
    """Name a namespace by its repo's present key, so that all of the repo's keys lead to it."""
    old_repo_key, namespace = namespaces.split(key)
    repo_key = follow_alias(ScopeName(ScopeType.REPO, old_repo_key), aliases).key
    current_key = tree.current_key(tx, repo_key)
    # A repo from before namespaces may have such a key, and did not follow the rename.
    if current_key != repo_key and not _is_stored_under(tx, key):
        repo_key = current_key
    return ScopeName(ScopeType.REPO, namespaces.key_of(repo_key, namespace))


def _is_stored_under(tx: Tx, key: str) -> bool:
    scope = tree.find(tx, ScopeName(ScopeType.REPO, key))
    return scope is not None and scope.key == key


def with_renamed_grants(principal: Principal, aliases: Mapping[str, str]) -> Principal:
    """Let each grant for a repo's old name also cover its new name."""
    renamed = {aliases[grant] for grant in principal.scopes if grant in aliases}
    granted = principal.scopes | renamed
    canonical = {canonical_name(grant) for grant in granted}
    return replace(principal, scopes=granted | canonical)
