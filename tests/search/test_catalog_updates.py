"""A catalog that is kept up to date is the same as one that is read afresh."""

import copy
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import event, select, update

from teamlore.scopes.models import Scope
from teamlore.search import catalog_cache, catalog_changes, index
from teamlore.search.catalog_cache import CatalogCache
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Chunk, IndexTotals, Source, Standing
from teamlore.search.query import Query

WORDS = ["zebra", "gate", "hay", "noon", "lock", "feed", "why?", "yesterday", "Ada", "Bo"]
BOTH = [Source.MEMORY, Source.EVIDENCE]
NOW = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture
def scope_ids(lore):
    for key in ("one", "two"):
        lore.call("remember", scopeKey=key, content="Makes the scope.")
    return lore.rows(select(Scope.id).where(Scope.key.in_(["one", "two"])))


def turn(source_id, session_id=1, text="The zebra is fed."):
    return index.Document(Source.EVIDENCE, source_id, text, Standing.PERSON, "Ada", NOW, session_id)


def add(lore, scope_id, documents):
    with lore.database.write() as tx:
        index.add(tx, scope_id, documents)


def current(lore, cache, scope_ids, sources=BOTH):
    with lore.database.read() as tx:
        return cache.current(tx, scope_ids, sources)


def contents(catalog):
    """Return all that a catalog holds, but for the numbers of its speakers and threads."""
    held = copy.deepcopy(vars(catalog))
    speakers = held.pop("speakers")
    held["speakers"] = sorted(speakers)
    for name in ("chunks", "items"):
        records = held[name] if name == "chunks" else held[name][:-1]
        held[f"speakers of {name}"] = [speakers[number] for number in records["speaker"]]
        records["speaker"] = 0
    threads = held.pop("thread_of_item")
    lengths = held.pop("thread_length")
    held["threads"] = sorted(
        (np.flatnonzero(threads == thread).tolist(), length)
        for thread, length in enumerate(lengths)
    )
    # It may still count a chunk that was removed.
    del held["newest_chunk_ids"]
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in held.items()
    }


class RandomWriter:
    """Appends to old and new sessions, writes and edits other texts, and purges."""

    def __init__(self, seed, scope_ids):
        self.random = random.Random(seed)
        self.scope_ids = scope_ids
        self.last_turn_id = 0

    def write(self, tx):
        scope_id = self.random.choice(self.scope_ids)
        actions = [self.append, self.edit, self.purge, index.clear]
        [action] = self.random.choices(actions, weights=[12, 8, 5, 1])
        action(tx, scope_id)

    def append(self, tx, scope_id):
        session_id = 10 * scope_id + self.random.randrange(5)
        documents = []
        for _ in range(self.random.randint(1, 6)):
            self.last_turn_id += 1
            documents.append(self.document(Source.EVIDENCE, self.last_turn_id, session_id))
        index.add(tx, scope_id, documents)

    def edit(self, tx, scope_id):
        source = self.random.choice([Source.MEMORY, Source.CHECKPOINT])
        source_id = 10 * scope_id + self.random.randrange(4)
        index.remove(tx, scope_id, source, source_id)
        index.add(tx, scope_id, [self.document(source, source_id, None)])

    def purge(self, tx, scope_id):
        turns = select(Chunk.source_id).filter_by(scope_id=scope_id, source=Source.EVIDENCE)
        turn_ids = sorted(set(tx.scalars(turns)))
        doomed = self.random.sample(turn_ids, min(len(turn_ids), 3))
        index.remove(tx, scope_id, Source.EVIDENCE, *doomed)

    def document(self, source, source_id, session_id):
        word_count = self.random.choice([1, 3, 8, 300])
        text = " ".join(self.random.choices(WORDS, k=word_count))
        [speaker] = self.random.choices(["Ada", "Bo", "Cy"], weights=[12, 1, 1])
        at = NOW.replace(year=self.random.randint(2015, 2026))
        return index.Document(source, source_id, text, Standing.PERSON, speaker, at, session_id)


@pytest.mark.parametrize("seed", range(2))
def test_updated_catalog_equals_a_fresh_one_and_ranks_alike(lore, scope_ids, seed, monkeypatch):
    monkeypatch.setattr(catalog_changes, "_MAX_IDS_READ", 4)
    writer = RandomWriter(seed, scope_ids)
    cache = CatalogCache()
    searcher = Searcher(lore.database, None, lambda tx, scope_ids: [])
    searched = [(scope_ids, BOTH), (scope_ids[:1], [Source.EVIDENCE]), (scope_ids, [Source.MEMORY])]
    handed_out = []
    for _ in range(25):
        with lore.database.write() as tx:
            for _ in range(writer.random.randint(1, 3)):
                writer.write(tx)
        for scopes, sources in searched:
            catalog = current(lore, cache, scopes, sources)
            fresh = current(lore, CatalogCache(), scopes, sources)
            assert contents(catalog) == contents(fresh)
            for stream, newest_id in fresh.newest_chunk_ids.items():
                assert catalog.newest_chunk_ids[stream] >= newest_id
            handed_out.append((catalog, contents(catalog)))
        query = Query(scope_ids, BOTH, "When did Bo lock the zebra gate in March?", as_of=NOW)
        fresh_searcher = Searcher(lore.database, None, lambda tx, scope_ids: [])
        assert searcher.search(query) == fresh_searcher.search(query)

    # A search that is still using an earlier catalog sees no change in it.
    for catalog, as_it_was in handed_out:
        assert contents(catalog) == as_it_was


def test_searches_that_wait_share_one_update(lore, scope_ids, monkeypatch):
    cache = CatalogCache()
    current(lore, cache, scope_ids)
    add(lore, scope_ids[0], [turn(1)])
    all_have_seen_the_change = threading.Barrier(4, timeout=30)
    reads = []

    def read_versions(*arguments):
        versions = catalog_changes.read_versions(*arguments)
        all_have_seen_the_change.wait()
        return versions

    def read_changes(*arguments):
        reads.append(arguments)
        return catalog_changes.read_changes(*arguments)

    monkeypatch.setattr(catalog_cache, "read_versions", read_versions)
    monkeypatch.setattr(catalog_cache, "read_changes", read_changes)
    with ThreadPoolExecutor(4) as pool:
        catalogs = list(pool.map(lambda _: current(lore, cache, scope_ids), range(4)))
    assert len(reads) == 1
    assert all(catalog is catalogs[0] for catalog in catalogs)
    assert catalogs[0].item_count == 3


def test_search_that_is_overtaken_uses_the_newer_catalog(lore, scope_ids, monkeypatch):
    cache = CatalogCache()
    current(lore, cache, scope_ids)
    add(lore, scope_ids[0], [turn(1)])
    newer = []

    def read_versions_and_be_overtaken(*arguments):
        versions = catalog_changes.read_versions(*arguments)
        monkeypatch.setattr(catalog_cache, "read_versions", catalog_changes.read_versions)
        add(lore, scope_ids[0], [turn(2)])
        newer.append(current(lore, cache, scope_ids))
        return versions

    monkeypatch.setattr(catalog_cache, "read_versions", read_versions_and_be_overtaken)
    assert current(lore, cache, scope_ids) is newer[0]


def test_catalog_is_read_again_after_a_restore(lore, scope_ids):
    cache = CatalogCache()
    add(lore, scope_ids[0], [turn(1), turn(2)])
    current(lore, cache, scope_ids)
    # As if the second turn had never been written.
    with lore.database.write() as tx:
        index.remove(tx, scope_ids[0], Source.EVIDENCE, 2)
    lore.execute(update(IndexTotals).values(removals=0))
    assert current(lore, cache, scope_ids).item_count == 3


def test_edited_memory_reads_no_ids_of_turns(lore, scope_ids):
    cache = CatalogCache()
    add(lore, scope_ids[0], [turn(number) for number in range(1, 30)])
    lore.call("remember", scopeKey="one", key="k", content="Before.")
    before = current(lore, cache, scope_ids)
    lore.call("remember", scopeKey="one", key="k", content="After.")
    sources_of_id_reads = []

    @event.listens_for(lore.database.engine, "before_execute")
    def note(connection, statement, many, parameters, options):
        if statement is catalog_changes._IDS_IN_RANGE:
            sources_of_id_reads.append(parameters["source"])

    after = current(lore, cache, scope_ids)
    assert sources_of_id_reads == [Source.MEMORY]
    assert after.item_count == before.item_count
    assert after.chunk_ids[-1] > before.chunk_ids[-1]
