"""Update the grants and workspaces that name a renamed repo by its key."""

from sqlalchemy import select

from teamlore.access.models import Token
from teamlore.common.scope_keys import canonical_key, canonical_name
from teamlore.db.database import Tx
from teamlore.scopes import workspace_store
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore.scopes.workspaces import WorkspaceProfile


def repoint(tx: Tx, old: Scope, new: Scope) -> None:
    """Call this while the old scope still has its aliases."""
    # Two renames at once must not overwrite each other's grants. This lock orders them too.
    tx.lock("workspaces")
    for token in tokens_to_extend(tx, old, new):
        token.scopes = sorted({*token.scopes, _grant_for(new.key)})
    for profile in changed_workspaces(tx, old, new):
        workspace_store.save(tx, profile)


def tokens_to_extend(tx: Tx, old: Scope, new: Scope) -> list[Token]:
    """List the tokens that have a grant for the old repo by name, and lack one for the new."""
    old_grants = {_grant_for(key) for key in keys_of(tx, old)}
    tokens = []
    for token in tx.scalars(select(Token).filter_by(revoked_at=None)):
        granted = {canonical_name(grant) for grant in token.scopes}
        if granted & old_grants and _grant_for(new.key) not in granted:
            tokens.append(token)
    return tokens


def changed_workspaces(tx: Tx, old: Scope, new: Scope) -> list[WorkspaceProfile]:
    """List the workspaces that name the old repo, each as it reads with the new key."""
    old_keys = keys_of(tx, old)
    changed = []
    for profile in workspace_store.list_all(tx):
        renamed = _with_new_key(profile, old_keys, new.key)
        if renamed != profile:
            changed.append(renamed)
    return changed


def _with_new_key(profile: WorkspaceProfile, old_keys: set[str], new_key: str) -> WorkspaceProfile:
    def renamed(key: str) -> str:
        return new_key if canonical_key(key) in old_keys else key

    profile = profile.model_copy(deep=True)
    if profile.canonical_scope_key and profile.canonical_scope_type != "shared":
        profile.canonical_scope_key = renamed(profile.canonical_scope_key)
    for member in profile.members:
        if member.scope_type != "shared":
            member.scope_key = renamed(member.scope_key)
    for rule in profile.routing_rules:
        for selection in (rule.include, rule.exclude):
            selection.scope_keys = [renamed(key) for key in selection.scope_keys]
    return profile


def keys_of(tx: Tx, repo: Scope) -> set[str]:
    """Return every key that leads to a repo, and its path, which a grant may name too."""
    keys = {repo.key, repo.path}
    for alias in tx.scalars(select(ScopeAlias.alias).filter_by(scope_id=repo.id)):
        _, _, key = alias.partition(":")
        keys.add(key)
    return {canonical_key(key) for key in keys}


def _grant_for(repo_key: str) -> str:
    return ScopeName(ScopeType.REPO, repo_key).alias
