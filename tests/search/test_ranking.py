import json
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qdrant_client import QdrantClient
from sqlalchemy import func, select

from teamlore import InvalidRequest
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.jobs.kinds import QUEUES
from teamlore.search import postings
from teamlore.search.catalog import CHUNK_RECORD, Catalog
from teamlore.search.models import Posting, Source
from teamlore.search.periods import periods_in
from teamlore.search.question import read_question
from teamlore.search.vectors import server
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_workers.dispatcher import Dispatcher
from tests.search import coding_work
from tests.support.harness import AGENT, Harness

EVERYTHING = {"types": ["memory", "evidence"]}


def hit_names(lore, query, **arguments):
    """Search, and name each hit: a memory by its key, and a turn as `session#seq`."""
    names = []
    for hit in lore.call("search", query=query, **(EVERYTHING | arguments)):
        if "memory" in hit:
            names.append(hit["memory"]["key"])
        else:
            turn = hit["evidence"]
            names.append(f"{turn['sessionId']}#{turn['seq']}")
    return names


def test_coding_questions_find_their_answers(open_lore):
    lore = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    for name, (day, author, *turns) in coding_work.SESSIONS.items():
        lore.say(
            *turns, session=name, at=f"{day}T10:00:00Z", by=Principal(author, AGENT_CAPABILITIES)
        )
    for key, content in coding_work.MEMORIES.items():
        lore.call("remember", key=key, content=content)
    lore.drain()

    missed = {}
    for query, answer in coding_work.QUERIES.items():
        best = hit_names(lore, query, limit=3, asOf=coding_work.AS_OF)
        if answer not in best:
            missed[query] = best
    assert missed == {}


def test_answer_is_found_through_its_question_and_says_so(lore):
    lore.say("Which queue library should we use?", "Celery, because it is already deployed.")
    hits = lore.call("search", query="which queue library did we pick?", **EVERYTHING)
    why_by_seq = {hit["evidence"]["seq"]: hit["why"] for hit in hits}
    assert "answers a turn that matches" in why_by_seq[2]
    assert hit_names(lore, "queue library") == ["s1#1"]


def test_speaker_in_the_metadata_counts_before_the_tokens_name(lore):
    for speaker in ("Build Bot", "Reviewer"):
        event = {
            "role": "user",
            "content": f"Pinned {len(speaker)} packages.",
            "metadata": {"speaker": speaker},
        }
        lore.call("append_events", sessionId=speaker, events=[event])
    assert hit_names(lore, "which packages did Bot pin?")[0] == "Build Bot#1"
    assert hit_names(lore, "reviewer's pinned packages")[0] == "Reviewer#1"


def test_each_part_of_a_compound_question_gets_its_best_answer(lore):
    for number in range(4):
        lore.call(
            "remember", key=f"r{number}", content=f"Kafka topic retention policy, draft {number}."
        )
    lore.call("remember", key="owner", content="Billing belongs to the payments group.")
    for number in range(20):
        lore.call("remember", content=f"Unrelated note {number}.")
    query = "What is the kafka topic retention policy, and who has billing?"
    hits = lore.call("search", query=query, limit=5)
    (owner,) = [hit for hit in hits if hit["memory"]["key"] == "owner"]
    assert "answers one of the questions" in owner["why"]


def test_trust_importance_and_decay_order_equal_matches(lore):
    lore.distill("Always rotate the signing certificate.", at="2020-01-01T00:00:00Z")
    lore.call("promote_memory_candidate", checkpointId=lore.checkpoints()[0]["id"], key="alpha")
    lore.call("remember", key="beta", content="Someone should rotate the certificate.", by=AGENT)
    assert hit_names(lore, "certificate") == ["alpha", "beta", "s1#1"]
    lore.call(
        "remember",
        key="gamma",
        content="Operators rotate each expiring certificate.",
        importance=10,
    )
    assert hit_names(lore, "certificate")[0] == "gamma"

    lore.say("The zebra zebra is striped.", session="old", at="2020-01-01T00:00:00Z")
    lore.say("A zebra.", session="new")
    assert hit_names(lore, "zebra") == ["old#1", "new#1"]
    assert hit_names(lore, "zebra", halfLifeDays=30) == ["new#1", "old#1"]


def test_near_duplicates_collapse_unless_a_number_or_a_negation_differs(lore):
    text = "the worker pool for the nightly export of every tenant is {} enough at {} threads, or "
    text += "so we found after a long afternoon spent reading graphs together"
    for number in range(150):
        lore.say(text.format("big", 8), session=f"copy{number}")
    lore.say(text.format("big", 16), session="number")
    lore.say(text.format("not big", 8), session="negation")
    hits = lore.call("search", query="worker pool", limit=5, **EVERYTHING)
    assert sorted(hit["duplicates"] for hit in hits) == [0, 0, 149]


@pytest.mark.parametrize("mode", ["keyword", "semantic"])
def test_filters_apply_before_the_limit(open_lore, mode):
    lore = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    lore.say(*(f"Zebra {number}." for number in range(120)), at="2026-03-01T00:00:00Z")
    weak = "Among many other things, there was once talk of a zebra at the zoo."
    lore.say(weak, session="far", at="2025-01-01T00:00:00Z")
    lore.call("remember", key="tagged", content=weak, tags=["zoo"], category="fact")
    lore.drain()
    filters = {
        "far#1": [{"sessionId": "far"}, {"until": "2025-06-01T00:00:00Z"}],
        "tagged": [{"tags": ["zoo", "x"]}, {"category": "fact"}, {"since": "2026-04-01T00:00:00Z"}],
    }
    for wanted, ways in filters.items():
        for way in ways:
            assert hit_names(lore, "zebra", mode=mode, limit=1, **way) == [wanted], way
    assert hit_names(lore, "zebra", mode=mode, sessionId="none") == []


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    lore = Harness(home=tmp_path_factory.mktemp("library"))
    texts = {
        "a": "The auth migration moved the scope path.",
        "b": "Authentication needs a path in scope. 用户身份验证",
        "c": "Migrating getUserById to the café in C++.",
        "d": "word " * 198 + "cut here please",
    }
    for key, content in texts.items():
        lore.call("remember", key=key, content=content)
    yield lore
    lore.close()


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("scope path", "ab"),
        ('"scope path"', "a"),
        ("auth", "a"),
        ("auth*", "ab"),
        ("migrati*", "ac"),
        ("migration*", "a"),
        ('"scope pa"*', "a"),
        ("user*", "c"),
        ("auth OR cafe", "ac"),
        ("path NOT auth", "b"),
        ("path AND (auth OR 身份)", "ab"),
        ("NOT path", "cd"),
        ("auth or cafe", ""),
        ('"cut here please"', "d"),
        ("c++", "c"),
        ("户验", ""),
        ('auth AND ) "', "a"),
    ],
)
def test_query_language(library, query, keys):
    assert "".join(sorted(hit_names(library, query, syntax="boolean"))) == keys


PIECES = [
    "AND",
    "OR",
    "NOT",
    '"',
    "(",
    ")",
    "*",
    "auth",
    "é",
    "_",
    "3 ſep",
    "2026-13-45",
    "in 2099",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10))
def test_no_query_is_a_syntax_error(library, pieces):
    for syntax in ("plain", "boolean"):
        assert set(hit_names(library, " ".join(pieces), syntax=syntax)) <= set("abcd")


@pytest.mark.parametrize(
    ("question", "days"),
    [
        ("on 3rd of May, 2025", [("2025-05-03", "2025-05-04")]),
        ("since Feb 2024", [("2024-02-01", "2024-03-01")]),
        ("in March", [("2026-03-01", "2026-04-01")]),
        ("2026-01-31", [("2026-01-31", "2026-02-01")]),
        ("yesterday", [("2026-06-17", "2026-06-18")]),
        ("last Friday", [("2026-06-12", "2026-06-13")]),
        ("last week", [("2026-06-08", "2026-06-15")]),
        ("two weeks ago", [("2026-06-03", "2026-06-06")]),
        ("in the past 3 days", [("2026-06-15", "2026-06-19")]),
        ("May I march on port 2024, on February 30?", []),
    ],
)
def test_time_phrases(question, days):
    periods = periods_in(question, datetime(2026, 6, 18, 12, tzinfo=UTC), [2026])
    assert [(as_day(period.start), as_day(period.end)) for period in periods] == days


def as_day(unix_time):
    return datetime.fromtimestamp(unix_time, UTC).date().isoformat()


@pytest.mark.parametrize(
    ("query", "is_about_the_asker"),
    [
        ("what did I ask Codex?", False),
        ("what did claude tell me?", False),
        ("where did I close the cursor?", True),
    ],
)
def test_naming_an_agent_is_no_question_about_the_asker(query, is_about_the_asker):
    empty = Catalog(np.zeros(0, CHUNK_RECORD), speakers=[])
    question = read_question(query, empty, datetime(2026, 6, 18, tzinfo=UTC))
    assert question.is_about_the_asker is is_about_the_asker


def test_postings_are_merged_and_stay_exact(lore):
    for number in range(200):
        lore.call("remember", key=f"k{number}", content=f"Common {number}.")
    for number in range(0, 200, 2):
        lore.call("remember", key=f"k{number}", content="Replaced.")
    assert lore.rows(select(func.count()).where(Posting.term == "common"))[0] < 50
    assert set(hit_names(lore, "common", limit=100)) == {
        f"k{number}" for number in range(1, 200, 2)
    }


def test_a_large_write_is_cut_into_rows_that_each_lose_their_own(lore):
    lore.call("remember", content="Makes the scope.")
    scope_id = lore.rows(select(Posting.scope_id))[0]
    ids = range(10, 1_310)
    doomed = [10, 521, 522]
    with lore.database.write() as tx:
        entries = postings.NewEntries([(Source.EVIDENCE, Counter(["éa"]))] * len(ids))
        postings.add(tx, scope_id, entries.with_ids(ids), ids[0])
        for chunk_id in doomed:
            postings.remove(tx, scope_id, ["éa", "absent"], [chunk_id])
        left = postings.read(tx, [scope_id], ["éa"])["éa"]["chunk"]
    row_starts = lore.rows(select(Posting.first_chunk_id).filter_by(term="éa"))
    assert sorted(row_starts) == [10, 522, 1_034]
    assert sorted(left) == [chunk_id for chunk_id in ids if chunk_id not in doomed]


def test_reranking_is_opt_in_paid_for_and_harmless_at_a_cap(lore, open_lore, provider):
    for key, content in (("a", "Zebra zebra."), ("b", "A zebra among other animals.")):
        lore.call("remember", key=key, content=content)
    with pytest.raises(InvalidRequest, match="TEAMLORE_MODEL"):
        hit_names(lore, "zebra", rerank=True)
    paid = open_lore(**provider.settings)
    provider.script = lambda body: {"text": json.dumps({"best": [2, 99]})}

    assert hit_names(paid, "zebra") == ["a", "b"]
    assert provider.requests == []
    assert hit_names(paid, "zebra", rerank=True, limit=1) == ["b"]
    assert paid.call("status")["spend"]["todayUsd"] == provider.bill
    assert provider.bill > 0

    paid.call("set_budgets", scopeKey=None, usdPerDay=0)
    hits = paid.call("search", query="zebras", rerank=True)
    assert hits[0]["memory"]["key"] == "a"
    assert len(provider.requests) == 1
    assert "not reranked: The daily cap" in hits[0]["why"][-1]


def provider_embeddings(provider, name):
    return {
        "embedding_model": name,
        "embedding_model_price": "1,0",
        "embedding_model_api_base": provider.url,
    }


def test_search_goes_on_while_a_new_model_embeds_everything_again(open_lore, provider):
    old = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    old.say(*(f"Turn {number}." for number in range(70)), "The zebra is last.")
    old.drain()
    new = open_lore(**provider_embeddings(provider, "openai/other-size"))
    Dispatcher(new.database, QUEUES).catch_up()

    assert hit_names(new, "zebra") == ["s1#71"]
    new.runner.deliver(new.call("list_jobs", status="queued")[0]["id"])
    assert hit_names(new, "zebra turn")[0] == "s1#71"
    new.drain()
    assert hit_names(new, "the zebra is last", mode="semantic")[0] == "s1#71"


@pytest.mark.filterwarnings("ignore:Payload indexes")
def test_lost_qdrant_server_is_refilled_without_a_provider_call(open_lore, provider, monkeypatch):
    qdrant = QdrantClient(":memory:")
    monkeypatch.setattr(server, "connect", lambda settings: qdrant)
    monkeypatch.setattr(qdrant, "close", lambda: None)
    lore = open_lore(qdrant_url="http://127.0.0.1:9", **provider_embeddings(provider, "openai/e"))
    lore.call("remember", key="k", content="Zebra stripes.")
    lore.drain()
    qdrant.delete_collection(qdrant.get_collections().collections[0].name)

    Dispatcher(lore.database, QUEUES).sweep()

    assert len(provider.requests) == 1
    assert hit_names(lore, "zebra stripes", mode="semantic") == ["k"]
