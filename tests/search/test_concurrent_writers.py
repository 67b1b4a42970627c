"""On PostgreSQL, writers to one repo wait for each other only to commit or to change memories."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from sqlalchemy import func, select, text

from teamlore.common.leaked_text import MARKER
from teamlore.db.database import Tx
from teamlore.erasure.text import late_writers
from teamlore.evidence.models import Session
from teamlore.jobs.models import Job
from teamlore.memories import store as memories
from teamlore.review.models import Proposal, Sighting
from teamlore.search import embedding_jobs, embeddings
from teamlore.search.models import Chunk, Embedding, IndexTotals, Posting
from tests.search.test_ranking import provider_embeddings
from tests.support.services import eventually

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)

WAITING_FOR_LOCKS = text("SELECT count(*) FROM pg_locks WHERE NOT granted")


@contextlib.contextmanager
def held_before_its_commit(monkeypatch, work):
    """Run `work` in a thread. Its first transaction that writes text commits after the block."""
    is_held = threading.Event()
    may_commit = threading.Event()
    commit = Tx.commit

    def commit_later(tx):
        if threading.current_thread().name.startswith("held") and tx._deferred:
            tx.flush()
            is_held.set()
            assert may_commit.wait(30)
        commit(tx)

    monkeypatch.setattr(Tx, "commit", commit_later)
    with ThreadPoolExecutor(thread_name_prefix="held") as pool:
        result = pool.submit(work)
        try:
            assert is_held.wait(30)
            yield
        finally:
            may_commit.set()
        result.result()


def sessions_found(lore, query, mode="keyword"):
    found = lore.call("search", query=query, types=["evidence"], mode=mode)
    return [hit["evidence"]["sessionId"] for hit in found]


def test_late_commit_blocks_nobody_and_gets_its_words_and_its_vector(
    open_lore, provider, monkeypatch
):
    lore = open_lore(**provider_embeddings(provider, "openai/small"))
    lore.say("Hello.", session="first")

    with held_before_its_commit(monkeypatch, lambda: lore.say("A zebra ran.", session="late")):
        lore.distill("Never feed the otter.", session="early")
        lore.call("remember", content="The heron is ours.")
        lore.drain()
        assert sessions_found(lore, "otter zebra") == ["early"]
        assert sessions_found(lore, "otter", mode="semantic")[0] == "early"

    assert sessions_found(lore, "zebra") == ["late"]
    lore.drain()
    assert sessions_found(lore, "A zebra ran.", mode="semantic")[0] == "late"
    [chunk_count] = lore.rows(select(func.count(Chunk.id)))
    with lore.database.read() as tx:
        scope_ids = select(IndexTotals.scope_id)
        coverage = embeddings.coverage(tx, lore.settings.embedding_model, scope_ids)
    assert coverage == (chunk_count, chunk_count)


def test_job_that_starts_while_the_vectors_are_discarded_skips_no_chunk(open_lore, provider):
    lore = open_lore(**provider_embeddings(provider, "openai/small"))
    lore.say("A zebra ran.")
    lore.drain()
    lore.say("An otter swam.")

    with ThreadPoolExecutor() as pool:
        with lore.database.write() as tx:
            embedding_jobs.discard_vectors(tx, lore.database)
            jobs = pool.submit(lore.drain)
            eventually(lambda: tx.scalar(WAITING_FOR_LOCKS))
        jobs.result()
    lore.waited("rebuild_embeddings")

    embedded = select(Chunk.text).join(Embedding, Embedding.content_hash == Chunk.content_hash)
    assert sorted(lore.rows(embedded)) == ["A zebra ran.", "An otter swam."]


def test_turns_are_stored_distilled_and_read_while_the_memories_are_locked(lore):
    lore.say("Hello.", session="first")
    [scope_id] = lore.rows(select(Session.scope_id))

    with lore.database.write() as tx:
        memories.lock_scope(tx, scope_id)
        lore.distill("What is the time?", "Noon.", session="other")

        finished = lore.rows(select(Job.kind).filter_by(status="succeeded"))
        assert set(finished) == {"distill", "learn"}
        assert lore.rows(select(Session.learned_seq).filter_by(external_id="other")) == [2]


def test_two_distills_of_one_fact_make_one_proposal(lore, monkeypatch):
    first = lore.submit_distill("Never deploy on Fridays.", session="first")
    second = lore.submit_distill("Never deploy on Fridays.", session="second")

    with ThreadPoolExecutor() as pool:
        with held_before_its_commit(monkeypatch, lambda: lore.runner.deliver(first)):
            other = pool.submit(lore.runner.deliver, second)
            eventually(lambda: other.done() or lore.rows(WAITING_FOR_LOCKS) != [0])
        other.result()

    assert len(lore.rows(select(Proposal))) == 1
    assert len(lore.rows(select(Sighting))) == 1


def test_turn_that_commits_during_a_purge_stays_and_the_purged_one_goes(lore, monkeypatch):
    lore.say("The zebra key leaked.", session="leaked")
    assert sessions_found(lore, "zebra") == ["leaked"]

    with held_before_its_commit(
        monkeypatch, lambda: lore.call("purge_session", sessionId="leaked")
    ):
        # This write merges the rows that still hold the purged turn.
        monkeypatch.setattr("teamlore.search.postings._MERGE_ONE_IN", 1)
        lore.say("The zebra is fine.", session="kept")

    assert sessions_found(lore, "zebra") == ["kept"]
    assert sorted(lore.rows(select(Posting.term))) == ["fine", "is", "the", "zebra"]
    assert lore.rows(select(IndexTotals.chunks)) == [1]


def test_purge_of_a_string_waits_for_an_upload_that_began_before_it(lore, monkeypatch):
    leaked = "zq81-leaked-word"
    is_waiting = threading.Event()
    lore.say("Hello.", session="first")
    monkeypatch.setattr(
        late_writers, "time", Mock(monotonic=time.monotonic, sleep=lambda _: is_waiting.set())
    )
    with ThreadPoolExecutor() as pool:
        with held_before_its_commit(monkeypatch, lambda: lore.say(f"Use {leaked}.")):
            purging = pool.submit(lore.call, "purge_text", leakedText=leaked, dryRun=False)
            assert is_waiting.wait(30)
        assert purging.result()["warnings"] == []
    [turn] = lore.call("list_events", sessionId="s1")
    assert turn["content"] == f"Use {MARKER}."
