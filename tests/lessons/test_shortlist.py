"""The best few memories are the first of all memories, though only a shortlist is sorted."""

import random

from sqlalchemy import select, update

from teamlore.lessons import listing
from teamlore.memories.models import Memory, Trust
from tests.support.learned import log_use


def test_best_few_are_the_first_of_all(lore):
    chance = random.Random(1)
    for number in range(40):
        key = f"fact-{number}"
        lore.call("remember", key=key, content=f"Fact {number}.")
        values = {
            "trust": chance.choice(list(Trust)),
            "importance": chance.choice([0, 0, 0, 1]),
            "confidence": chance.choice([0.5, 0.5, 0.7]),
        }
        lore.execute(update(Memory).where(Memory.key == key).values(values))
        if chance.random() < 0.3:
            log_use(lore, key, "edit")

    with lore.database.read() as tx:
        scope_ids = list(tx.scalars(select(Memory.scope_id).distinct()))
        wanted = Memory.scope_id.in_(scope_ids) & (Memory.key != "fact-7")
        everything = listing.best_first(tx, scope_ids, wanted, 100)
        assert len(everything) == 39
        for limit in (1, 2, 5, 20):
            assert listing.best_first(tx, scope_ids, wanted, limit) == everything[:limit]
