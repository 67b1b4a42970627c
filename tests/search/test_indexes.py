import shutil

import pytest
from sqlalchemy import select

from teamlore import Unavailable
from teamlore.db.base import utc_now
from teamlore.jobs.kinds import QUEUES
from teamlore.search.models import Posting
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore_workers.dispatcher import Dispatcher
from tests.support.services import free_port

MEMORIES = {
    "money": "Amounts are stored as integer cents.",
    "deploy": "Releases go out every Tuesday morning.",
    "auth": "getUserById in internal/auth/session.go is cached.",
    "native": "The C++ addon serves the café menu. 修复用户身份验证",
}


def remember_all(lore):
    for key, content in MEMORIES.items():
        lore.call("remember", key=key, content=content)
    return lore


def keys(lore, query, **arguments):
    return [hit["memory"]["key"] for hit in lore.call("search", query=query, **arguments)]


@pytest.fixture
def open_with_vectors(open_lore):
    return lambda **more: open_lore(**{"embedding_model": DEFAULT_EMBEDDING_MODEL, **more})


def test_keywords_find_a_write_at_once(lore):
    remember_all(lore)
    expected = {
        "how do we store an amount?": ["money"],
        "session": ["auth"],
        "get_user_by_id": ["auth"],
        "C++": ["native"],
        "cafe": ["native"],
        "用户身份": ["native"],
        "身份": ["native"],
        "kubernetes": [],
        '"': [],
        "cents AND": ["money"],
        "": [],
    }
    assert {query: keys(lore, query) for query in expected} == expected


def test_rare_word_outweighs_a_common_one(lore):
    texts = ["The test passed."] * 5 + ["The flaky one.", "test test test"]
    for number, text in enumerate(texts):
        lore.say(text, session=str(number))
    hits = lore.call("search", query="flaky test", types=["evidence"], limit=2)
    assert [hit["evidence"]["sessionId"] for hit in hits] == ["5", "6"]


def test_evidence_is_opt_in_and_scopes_are_apart(lore):
    event = {"id": "mine", "role": "user", "content": "The zebra crashed."}
    lore.call("append_events", sessionId="s", events=[event])
    lore.call("remember", scopeKey="other", key="theirs", content="A zebra.")
    lore.call("remember", scope="shared", key="ours", content="A zebra.")

    assert keys(lore, "zebra") == []
    assert keys(lore, "zebra", searchScopes="repo+shared") == ["ours"]
    (hit,) = lore.call("search", query="zebra", types=["evidence"])
    assert [hit["evidence"][name] for name in ("id", "sessionId", "seq")] == ["mine", "s", 1]
    assert "memory" not in hit


def test_long_text_is_found_by_its_end_and_crowds_out_nothing(lore):
    lore.call("remember", key="long", content="needle hay " * 9_000 + "thimble")
    lore.call("remember", key="short", content="One needle among many other quite unrelated words.")
    assert keys(lore, "thimble") == ["long"]
    assert keys(lore, "needle", limit=2) == ["long", "short"]


def test_replaced_text_leaves_the_index(lore):
    lore.call("remember", key="k", content="Zebra stripes.")
    lore.call("remember", key="k", content="Plain stripes.")
    assert keys(lore, "zebra") == []
    assert keys(lore, "stripes") == ["k"]
    assert "zebra" not in lore.rows(select(Posting.term))


def test_vectors_find_by_meaning_and_follow_changes(open_with_vectors):
    lore = remember_all(open_with_vectors())
    lore.drain()
    assert keys(lore, "which weekday do we ship?", mode="keyword") == []
    assert keys(lore, "which weekday do we ship?")[0] == "deploy"

    lore.call("remember", key="deploy", content="Logs are kept in object storage.")
    lore.drain()
    assert keys(lore, "Tuesday morning releases", mode="semantic") == []
    assert keys(lore, "where is log output archived?", mode="semantic")[0] == "deploy"


def test_lost_vector_folder_is_refilled_from_sql(open_with_vectors):
    lore = remember_all(open_with_vectors())
    lore.drain()
    assert keys(lore, "weekday to ship", mode="semantic")[0] == "deploy"
    lore.close()
    (shard,) = lore.settings.home.glob("vectors/*/1/shard")
    shutil.rmtree(shard)

    first = open_with_vectors()
    second = open_with_vectors()
    assert keys(first, "weekday to ship", mode="semantic")[0] == "deploy"
    assert keys(second, "weekday to ship", mode="semantic")[0] == "deploy"


def test_turning_vectors_on_embeds_what_is_stored(lore, open_with_vectors):
    lore.say(*(f"Turn number {number}." for number in range(70)))
    with pytest.raises(Unavailable, match="Vectors are off"):
        keys(lore, "x", mode="semantic")

    later = open_with_vectors()
    Dispatcher(later.database, QUEUES).catch_up()
    assert later.call("status")["embeddings"]["coverage"] == {"embedded": 0, "total": 70}
    later.drain()
    assert later.call("status")["embeddings"]["coverage"] == {"embedded": 70, "total": 70}


@pytest.mark.parametrize("fault", ["model", "qdrant"])
def test_keyword_search_goes_on_and_status_says_why(open_with_vectors, fault):
    if fault == "model":
        lore = open_with_vectors(embedding_model="no/such-model")
        why = "no/such-model cannot be loaded"
    else:
        lore = open_with_vectors(qdrant_url=f"http://127.0.0.1:{free_port()}")
        why = "Qdrant does not answer"
    for key, content in MEMORIES.items():
        lore.call("remember", key=key, content=content)
        lore.drain()

    assert keys(lore, "cents") == ["money"]
    status = lore.call("status")
    assert why in status["embeddings"]["reason"]
    assert status["jobs"]["parked"] == 1
    assert status["jobs"]["failed"] == 0


def test_versions_acronyms_and_stroked_letters_are_found(lore):
    found_by = {
        "C++": "C++17 builds",
        "python": "python3",
        "oauth2": "OAuth2Client",
        "urls": "parseURLs",
        "sha256": "sha256sum",
        "lodz": "Łódź",
        "18": "v18",
    }
    lore.say(*found_by.values(), "get_user_by_id")
    asked = {"types": ["evidence"], "until": f"{utc_now():%Y-%m-%d}"}
    for query, text in found_by.items():
        assert [hit["snippet"] for hit in lore.call("search", query=query, **asked)] == [text]
    assert lore.call("search", query="getUser*", syntax="boolean", **asked)
