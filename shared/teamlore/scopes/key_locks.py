"""Keep a write from landing in a scope that a rename is emptying.

A writer holds its key from before it looks the scope up, so it runs wholly before or after.
"""

from collections.abc import Iterable

from teamlore.db.database import Tx


def hold(tx: Tx, key: str) -> None:
    """Keep a key leading where it does, until the transaction ends."""
    name = _lock_name(key)
    if name not in tx.info:
        tx.lock_shared(name)
        tx.info[name] = True


def take(tx: Tx, keys: Iterable[str]) -> None:
    """Wait for the writers that hold these keys, and keep new ones waiting."""
    for key in sorted(keys):
        tx.lock(_lock_name(key))


def _lock_name(key: str) -> str:
    return f"scope key {key}"
