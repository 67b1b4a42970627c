"""Choose the key and the package of a text that a caller wants remembered."""

from teamlore.db.database import Tx
from teamlore.memories import store
from teamlore.memories.details import in_package
from teamlore.memories.keys import key_from_content
from teamlore.memories.store import Wording


def new_wording(
    tx: Tx, scope_id: int, content: str, key: str | None, package: str | None
) -> Wording:
    """Word a text that is remembered in a package, or with None at the repo's root."""
    key_for_repo = key or key_from_content(content)
    current = store.find(tx, scope_id, key_for_repo)
    if current is None:
        new_key = key or key_from_content(content, package)
        return Wording(new_key, content, details=in_package(package))

    # A memory of the whole repo stays one, and an update from the root keeps the package.
    if current.details.package is None or package is None:
        package = current.details.package
    return Wording(key_for_repo, content, details=in_package(package))
