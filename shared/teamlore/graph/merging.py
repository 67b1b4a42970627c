"""Merge entities whose names are nearly the same."""

import re

from sqlalchemy import func, select, update

from teamlore.common.overlap import near_pairs
from teamlore.db.database import Tx
from teamlore.graph.models import Entity, Mention

THRESHOLD = 0.7
_NEWEST = 5_000
# `user.py` and `users.py` are two things.
_EXACT_TYPES = ("file", "symbol", "package")


def merge_similar(
    tx: Tx, scope_id: int, threshold: float, most: int
) -> list[tuple[Entity, Entity]]:
    """Each entity that was merged, and the more mentioned one that it joined."""
    whole = select(Entity).filter_by(scope_id=scope_id, stays_apart=False)
    newest = whole.where(Entity.canonical == Entity.key).order_by(Entity.id.desc())
    entities = tx.scalars(newest.limit(_NEWEST)).all()
    pairs = near_pairs([_trigrams(each) for each in entities], threshold)
    merged: list[tuple[Entity, Entity]] = []
    for one, other, _ in sorted(pairs, key=lambda pair: -pair[2]):
        both = entities[one], entities[other]
        if len(merged) < most and all(each.canonical == each.key for each in both):
            loser, winner = sorted(both, key=lambda each: _mentions(tx, each))
            joining = update(Entity).filter_by(scope_id=scope_id, canonical=loser.key)
            tx.execute(joining.values(canonical=winner.key))
            merged.append((loser, winner))
    return merged


def _trigrams(entity: Entity) -> frozenset[str]:
    """Marked with the type and the numbers, so that only names alike in those can overlap."""
    mark = f"{entity.type} {re.findall('[0-9]+', entity.key)}"
    if entity.type in _EXACT_TYPES:
        return frozenset({f"{mark} {re.sub('[_-]', '', entity.key.removeprefix('./'))}"})
    padded = [f"  {word} " for word in re.findall(r"[^\W_]+[+#]*", entity.key)]
    return frozenset(mark + word[at : at + 3] for word in padded for at in range(len(word) - 2))


def _mentions(tx: Tx, entity: Entity) -> int:
    own = (Mention.scope_id == entity.scope_id, Mention.key == entity.key)
    return tx.scalar(select(func.count()).where(*own)) or 0
