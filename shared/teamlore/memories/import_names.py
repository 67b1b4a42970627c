"""The names by which an import from another memory system knows what a scope has held.

An import knows a memory by its id in the source, or by its key. A purge leaves a tombstone for
both. Each holds the name of the scope, so a move leaves a record of the two scopes' names.
"""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.scopes import tree
from teamlore.scopes.models import Scope, ScopeMove

# Stored UUIDs derive from this. With another value, a second import would add everything again.
_UUID_NAMESPACE = uuid.UUID("6d0c1f0e-5b7a-4c1d-9a53-0f6e2b8c7d41")
_KEY_PREFIX = "key:"


def of_source(alias: str, source_id: str) -> str:
    """Make an imported memory's UUID. It holds the scope's name, so a source can go into two."""
    return str(uuid.uuid5(_UUID_NAMESPACE, f"{alias}\n{source_id}"))


def of_key(alias: str, key: str) -> str:
    """Name the tombstone of a key. It is a hash, since a key may hold words of its memory."""
    return _KEY_PREFIX + of_source(alias, key)


def of_purged_keys(tx: Tx, scope: Scope, keys: Iterable[str]) -> list[str]:
    """Name the tombstones that these keys leave, under each of the scope's names."""
    aliases = _aliases(tx, scope)
    return [of_key(alias, key) for key in keys for alias in aliases]


def record_move(tx: Tx, old: Scope, new: Scope) -> None:
    for old_alias, new_alias in itertools.product(_aliases(tx, old), _aliases(tx, new)):
        add_move = tx.upsert(ScopeMove).values(old_alias=old_alias, new_alias=new_alias)
        tx.execute_and_count(add_move.on_conflict_do_nothing())


def related_aliases(tx: Tx, scope: Scope) -> set[str]:
    """List a scope's names, and those of every scope that a chain of moves joins it to."""
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    for move in tx.scalars(select(ScopeMove)):
        neighbours[move.old_alias].add(move.new_alias)
        neighbours[move.new_alias].add(move.old_alias)

    related = set(tree.aliases_of(tx, scope))
    unvisited = list(related)
    while unvisited:
        found = neighbours[unvisited.pop()] - related
        related |= found
        unvisited += found
    return related


def _aliases(tx: Tx, scope: Scope) -> set[str]:
    # An export has every tombstone and move, and must tell nothing of someone else's private scope.
    if scope.is_private:
        return set()
    return set(tree.aliases_of(tx, scope))
