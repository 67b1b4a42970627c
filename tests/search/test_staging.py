"""A transaction's changes to the index are written when it commits, and it sees them before."""

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.search import index, keyword
from teamlore.search.models import Chunk, IndexTotals, Posting, Source, Standing


def memory(source_id, text):
    return index.Document(Source.MEMORY, source_id, text, Standing.ASSERTED, "agent", utc_now())


def test_writer_finds_what_it_staged_and_not_what_it_removed(lore):
    lore.call("remember", key="zebra", content="Zebra.")
    [stored] = lore.rows(select(Chunk))
    scope_id = stored.scope_id

    with lore.database.write() as tx:
        index.add(tx, scope_id, [memory(100, "Zebra otter."), memory(101, "Zebra heron.")])
        best = keyword.best_items(tx, scope_id, Source.MEMORY, "zebra otter", 3)
        assert best == [100, 101, stored.source_id]

        index.remove(tx, scope_id, Source.MEMORY, 100, stored.source_id)
        assert keyword.best_items(tx, scope_id, Source.MEMORY, "zebra otter", 3) == [101]

    assert sorted(lore.rows(select(Posting.term))) == ["heron", "zebra"]
    [totals] = lore.rows(select(IndexTotals))
    assert (totals.chunks, totals.terms, totals.removals) == (1, 2, 1)


def test_rollback_drops_what_was_staged(lore):
    lore.call("remember", content="Zebra.")
    [stored] = lore.rows(select(Chunk))
    before = lore.dump()

    with lore.database.write() as tx:
        index.remove(tx, stored.scope_id, Source.MEMORY, stored.source_id)
        index.add(tx, stored.scope_id, [memory(100, "Otter.")])
        tx.rollback()

    assert lore.dump() == before
