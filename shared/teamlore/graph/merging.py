"""Merge entities whose names are nearly the same."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update

from teamlore.common.overlap import near_pairs
from teamlore.db.database import Tx
from teamlore.graph.models import Entity, Mention

# How much of two names must overlap, from 0 to 1.
DEFAULT_THRESHOLD = 0.7
_MAX_ENTITIES_COMPARED = 5_000
# `user.py` and `users.py` are different files. So names of these types merge only if they are
# equal, ignoring hyphens and underscores.
_EXACT_TYPES = ("file", "symbol", "package")
_NUMBER = re.compile("[0-9]+")
# "C++" and "C#" keep their signs.
_WORD = re.compile(r"[^\W_]+[+#]*")


class Merge(NamedTuple):
    """The `absorbed` entity now counts as the `survivor`, which has at least as many mentions."""

    absorbed: Entity
    survivor: Entity


class _SimilarPair(NamedTuple):
    newer: Entity
    older: Entity
    overlap: float


def merge_similar(tx: Tx, scope_id: int, threshold: float, limit: int) -> list[Merge]:
    """Merge up to `limit` pairs of entities, the most alike first, under the scope's lock."""
    merges: list[Merge] = []
    for pair in _similar_pairs(_newest_unmerged(tx, scope_id), threshold):
        if len(merges) >= limit:
            break
        # An earlier pair may have absorbed one of them.
        if not pair.newer.is_merged and not pair.older.is_merged:
            merges.append(_merge(tx, pair))
    return merges


def _newest_unmerged(tx: Tx, scope_id: int) -> Sequence[Entity]:
    return tx.scalars(
        select(Entity)
        .filter_by(scope_id=scope_id, stays_apart=False)
        .where(Entity.canonical == Entity.key)
        .order_by(Entity.id.desc())
        .limit(_MAX_ENTITIES_COMPARED)
    ).all()


def _similar_pairs(entities: Sequence[Entity], threshold: float) -> list[_SimilarPair]:
    features = [_name_features(entity) for entity in entities]
    pairs = [
        _SimilarPair(entities[first], entities[second], overlap)
        for first, second, overlap in near_pairs(features, threshold)
    ]
    return sorted(pairs, key=lambda pair: pair.overlap, reverse=True)


def _name_features(entity: Entity) -> frozenset[str]:
    """Break a name into the pieces to compare: its trigrams or, for an exact type, all of it.

    Each piece is prefixed with the entity's type and the numbers in its name. So "Redis 6" and
    "Redis 7" share no piece, and are never merged.
    """
    prefix = f"{entity.type} {_NUMBER.findall(entity.key)}"
    if entity.type in _EXACT_TYPES:
        bare_name = entity.key.removeprefix("./").replace("_", "").replace("-", "")
        return frozenset({f"{prefix} {bare_name}"})

    trigrams: set[str] = set()
    for word in _WORD.findall(entity.key):
        # Padding gives the start and the end of a word their own trigrams.
        padded = f"  {word} "
        for start in range(len(padded) - 2):
            trigrams.add(prefix + padded[start : start + 3])
    return frozenset(trigrams)


def _merge(tx: Tx, pair: _SimilarPair) -> Merge:
    if _count_mentions(tx, pair.newer) > _count_mentions(tx, pair.older):
        merge = Merge(absorbed=pair.older, survivor=pair.newer)
    else:
        merge = Merge(absorbed=pair.newer, survivor=pair.older)
    # Point the absorbed entity, and any that were merged into it, at the survivor.
    tx.execute(
        update(Entity)
        .filter_by(scope_id=merge.absorbed.scope_id, canonical=merge.absorbed.key)
        .values(canonical=merge.survivor.key)
    )
    return merge


def _count_mentions(tx: Tx, entity: Entity) -> int:
    count = select(func.count()).where(
        Mention.scope_id == entity.scope_id, Mention.key == entity.key
    )
    return tx.execute(count).scalar_one()
