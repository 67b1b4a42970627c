"""A database that a release wrote opens whole, on SQLite and on PostgreSQL."""

import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.promises import corrections, differences, files, sample, stores
from tests.support.harness import Harness

UNFINISHED = "status IN ('queued', 'running', 'parked')"


class ReleasedStore(NamedTuple):
    url: str
    # Holds what the release answered about this store.
    folder: Path


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, release, tmp_path):
    """As the release left it. Today's code has not opened it yet."""
    if request.param == "sqlite":
        url = stores.restore_sqlite(release, tmp_path / "teamlore.db")
        yield ReleasedStore(url, release / "sqlite")
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.new_database()
        stores.restore_postgresql(release, url)
        yield ReleasedStore(url, release / "postgresql")
        postgres.drop_database(url)


@pytest.fixture
def opened(store):
    with closing(Harness(database_url=store.url)) as harness:
        yield harness


@pytest.fixture
def opened_with_vectors(store, provider):
    settings = sample.embedding_settings(provider)
    with closing(Harness(database_url=store.url, **settings)) as harness:
        yield harness


def call(harness, operation, arguments):
    """Call with exactly these arguments. The harness would add a repo of its own."""
    return harness.call(operation, **{"scopeKey": None} | arguments)


def verify_every_chain(harness):
    """Return how many events were checked."""
    events = 0
    for scope in harness.call("list_scopes"):
        verified = harness.call(
            "verify_chains", scope=scope["scopeType"], scopeKey=scope["scopeKey"], strict=True
        )
        assert verified["broken"] == []
        assert verified["warnings"] == []
        events += verified["events"]
    return events


def details_by_key(url):
    """The details of each memory that has some. A null means the same as no value."""
    by_key = {}
    for row in stores.select(url, "SELECT key, CAST(details AS TEXT) AS details FROM memories"):
        details = json.loads(row["details"] or "null") or {}
        by_key[row["key"]] = {name: value for name, value in details.items() if value is not None}
    return by_key


def test_migration_keeps_every_row(store):
    released = stores.rows_by_table(store.url)
    Harness(database_url=store.url).close()
    assert list(differences.in_tables(released, stores.rows_by_table(store.url))) == []


def test_reads_give_what_they_gave(store, opened):
    problems = []
    for read in files.read_json(store.folder / "answers.json.gz"):
        answer = call(opened, read["operation"], read["arguments"])
        where = f"{read['operation']}({read['arguments']})"
        expected = corrections.corrected(read["operation"], read["answer"])
        problems += differences.in_answer(expected, answer, where)
    assert not problems, "\n".join(problems)


def test_searches_find_what_they_found(store, opened):
    for search in files.read_json(store.folder / "searches.json"):
        assert search["phrase"] in str(call(opened, search["operation"], search["arguments"]))


def test_expired_entry_is_kept_and_not_recalled(opened):
    scope = {"kind": "repo", "project": "acme", "repo": "payments"}
    assert "Releases are frozen" in str(opened.call("cx_export", scope=scope))
    assert "Releases are frozen" not in str(opened.call("cx_recall", scope=scope, query="frozen"))


def test_hash_chains_verify(store, opened):
    events = stores.select(store.url, "SELECT id FROM events")
    assert verify_every_chain(opened) >= len(events) > 0


def test_new_version_of_a_memory_keeps_its_details(store, opened):
    released = details_by_key(store.url)
    changed = []
    for scope_key in (sample.REPO, sample.AGENT_ID):
        for memory in opened.call("list_memories", scopeKey=scope_key, limit=100):
            if released[memory["key"]] and not memory["readOnly"]:
                opened.call("deactivate_memory", scopeKey=scope_key, key=memory["key"])
                changed.append(memory["key"])
    assert changed
    assert list(differences.in_answer(released, details_by_key(store.url), "details")) == []


def test_stored_vectors_serve_a_search(opened_with_vectors, provider):
    query = "each charge carries an idempotency key"
    hits = opened_with_vectors.call("search", scopeKey=sample.REPO, query=query, mode="semantic")
    assert "Each charge carries an idempotency key." in str(hits)
    assert [request["input"] for request in provider.requests] == [[query]]


def test_unfinished_jobs_run_to_success(store, opened_with_vectors):
    harness = opened_with_vectors
    jobs = stores.select(store.url, f"SELECT id, kind, status FROM jobs WHERE {UNFINISHED}")
    assert {job["status"] for job in jobs} == {"queued", "running", "parked"}
    assert {job["kind"] for job in jobs} >= {"distill", "audit", "embed", "consolidate", "sleep"}

    harness.call("set_budgets", scopeKey=sample.CAPPED_REPO, unset=["usdPerDay"])
    for batch in stores.select(store.url, "SELECT id FROM batches WHERE cancelled_at IS NULL"):
        harness.call("top_up_batch", batchId=batch["id"], addUsd=1)
    harness.recover()
    harness.drain()

    assert {harness.job(job["id"])["status"] for job in jobs} == {"succeeded"}
    assert stores.select(store.url, f"SELECT kind, error FROM jobs WHERE {UNFINISHED}") == []
    candidates = harness.call("list_memory_candidates", scopeKey=sample.REPO, sessionId="queued")
    assert "Never retry a 410" in str(candidates)
    assert verify_every_chain(harness) > 0


def test_checkpoints_can_be_distilled_again(store, opened):
    def select(columns, table):
        return stores.select(store.url, f"SELECT {columns} FROM {table} ORDER BY id")

    events = select("uuid, seq, content, hash", "events")
    proposals = select("uuid, status, content", "proposals")
    memories = select("uuid, version", "memories")
    released = opened.call("list_checkpoints", scopeKey=sample.REPO, level=0, limit=500)

    counts = opened.call("redistill", scopeKey=sample.REPO)
    waiting = "SELECT id FROM jobs WHERE kind = 'distill' AND status = 'queued'"
    while jobs := stores.select(store.url, waiting):
        opened.runner.deliver(jobs[0]["id"])

    again = opened.call("list_checkpoints", scopeKey=sample.REPO, level=0, limit=500)
    released_ids = {checkpoint["id"] for checkpoint in released}
    renewed = {row["sessionId"] for row in again if row["id"] not in released_ids}
    assert len(renewed) >= counts["queued"] > 0
    assert {row["sessionId"] for row in again} >= {row["sessionId"] for row in released}
    assert select("uuid, seq, content, hash", "events") == events
    assert select("uuid, version", "memories") == memories
    now_proposed = select("uuid, status, content", "proposals")
    assert now_proposed[: len(proposals)] == proposals
    new_texts = {row["content"] for row in now_proposed[len(proposals) :]}
    assert new_texts.isdisjoint(row["content"] for row in proposals)
    assert verify_every_chain(opened) > 0
