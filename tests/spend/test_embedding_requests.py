"""How many texts go into a request for embeddings, and how a query is marked."""

import pytest
from sqlalchemy import select

from teamlore.errors import Unavailable
from teamlore.jobs.leases import GiveUp
from teamlore.scopes.models import Scope
from teamlore.search.embedder import Embedder
from teamlore.spend.budgets import Payer

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def open_embedder(open_lore, provider, name="openai/scripted-embedder"):
    lore = open_lore(
        embedding_model=name,
        embedding_model_api_base=provider.url,
        embedding_model_api_key="key-for-tests",
        embedding_model_price="3,0",
    )
    lore.say("Hello.")
    return Embedder(lore.database), Payer("embed", lore.rows(select(Scope.id))[0])


def texts(count, word="text"):
    return {f"{word}{number}": f"{word} {number}" for number in range(count)}


def sizes_sent(provider):
    return [len(body["input"]) for body in provider.requests if body["input"] != ["OK"]]


def test_refused_request_is_halved_and_the_size_is_remembered(open_lore, provider):
    embedder, payer = open_embedder(open_lore, provider)
    provider.script = lambda body: {"status": 413} if len(body["input"]) > 10 else {}
    assert embedder.embed(texts(32), payer).keys() == texts(32).keys()
    embedder.embed(texts(12, "more"), payer)
    assert sizes_sent(provider) == [32, 16, 8, 8, 8, 8, 8, 4]


def test_one_refused_text_does_not_shrink_later_requests(open_lore, provider):
    embedder, payer = open_embedder(open_lore, provider)
    provider.script = lambda body: {"status": 400} if "bad 0" in body["input"] else {}
    with pytest.raises(GiveUp):
        embedder.embed(texts(4, "bad"), payer)
    embedder.embed(texts(4), payer)
    assert sizes_sent(provider) == [4, 2, 1, 4]


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("cohere/embed-v4.0", "search_query"),
        ("voyage/voyage-3", "query"),
        ("gemini/gemini-embedding-001", "RETRIEVAL_QUERY"),
    ],
)
def test_query_is_marked_as_one(open_lore, provider, name, mark):
    embedder, payer = open_embedder(open_lore, provider, name)
    # The scripted provider cannot answer in these formats.
    provider.script = lambda body: {"status": 503}
    with pytest.raises(Unavailable):
        embedder.embed_query("limits", payer)
    assert f"'{mark}'" in str(provider.requests[0])
