"""MemForge's namespaces, which keep parts of one agent's memory apart.

The default namespace is the agent's repo. Any other is a repo scope of its own, with a key such as
`my-agent~~kiwi`, so every command and job treats it as it does a repo. It is under the grants and
the caps of the agent's repo, and follows that through a rename.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select

from teamlore.common.scope_keys import NAMESPACE_SEPARATOR
from teamlore.db.database import Tx
from teamlore.scopes.models import Scope, ScopeType

DEFAULT = "default"


def key_of(repo_key: str, namespace: str) -> str:
    if namespace == DEFAULT:
        return repo_key
    return repo_key + NAMESPACE_SEPARATOR + namespace


def split(key: str) -> tuple[str, str]:
    """Return the repo's key and the namespace."""
    repo_key, _, namespace = key.partition(NAMESPACE_SEPARATOR)
    if not repo_key or not namespace:
        return key, DEFAULT
    return repo_key, namespace


def is_namespace(key: str) -> bool:
    """Say whether the key names a namespace other than the default one."""
    _, namespace = split(key)
    return namespace != DEFAULT


def belongs_to(repo_key: str) -> ColumnElement[bool]:
    """Match the scopes of a repo's namespaces, other than the default one."""
    prefix = repo_key + NAMESPACE_SEPARATOR
    # SQLite's LIKE ignores case, and keys do not.
    has_prefix = func.substr(Scope.key, 1, len(prefix)) == prefix
    return (Scope.type == ScopeType.REPO) & has_prefix


def scopes_of(tx: Tx, repo_key: str) -> Sequence[Scope]:
    """List the scopes of a repo's namespaces, other than the default one."""
    return tx.scalars(select(Scope).where(belongs_to(repo_key)).order_by(Scope.id)).all()
