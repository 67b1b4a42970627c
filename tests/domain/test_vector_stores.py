"""One conformance suite for both adapters. Set TEST_QDRANT_URL to run it on a server as well."""

import os

import numpy as np
import pytest
from qdrant_client import QdrantClient

from teamlore import Unavailable
from teamlore.ids import new_id
from teamlore.search.vectors.edge import EdgeStore
from teamlore.search.vectors.server import ServerStore, connect
from teamlore.search.vectors.store import Point
from teamlore.settings import load_settings
from tests.support.services import free_port

SERVER_URL = os.environ.get("TEST_QDRANT_URL")

pytestmark = pytest.mark.filterwarnings(
    "ignore:Payload indexes have no effect", "ignore:Local mode performs exact"
)


def vector(*values):
    return np.array(values, "float32")


EAST = vector(1, 0, 0)
POINTS = [
    Point(1, 10, 1, EAST),
    Point(2, 10, 1, vector(1, 1, 0)),
    Point(3, 10, 4, vector(0, 1, 0)),
    Point(4, 20, 1, EAST),
]


ADAPTERS = ["edge", "client"]
if SERVER_URL:
    ADAPTERS.append("server")


@pytest.fixture(params=ADAPTERS)
def open_store(request, tmp_path):
    name = f"conformance-{new_id()}"
    if request.param == "edge":
        yield lambda: EdgeStore(tmp_path / "shard")
    elif request.param == "client":
        yield lambda: ServerStore(QdrantClient(path=str(tmp_path / "local")), name)
    else:
        settings = load_settings(qdrant_url=SERVER_URL)
        yield lambda: ServerStore(connect(settings), name)
        connect(settings).delete_collection(name)


@pytest.fixture
def store(open_store):
    opened = open_store()
    yield opened
    opened.close()


def test_store_without_points_finds_nothing(store):
    store.upsert([])
    store.delete([1])
    assert store.nearest(EAST, [10], [1], 5) == {}


def test_ranks_by_cosine(store):
    store.upsert(POINTS)
    similarities = store.nearest(EAST, [10], [1, 4], 5)
    assert list(similarities) == [1, 2, 3]
    assert list(similarities.values()) == pytest.approx([1, 0.7071, 0], abs=1e-3)


def test_filters_apply_before_the_limit(store):
    store.upsert(POINTS)
    assert list(store.nearest(EAST, [10], [4], 1)) == [3]
    assert list(store.nearest(EAST, [20, 30], [1], 5)) == [4]
    assert list(store.nearest(EAST, [10], [1], 1, among=[2, 4])) == [2]
    assert store.count(10, 1) == 2
    assert store.count(30, 1) == 0


def test_empty_filter_matches_nothing(store):
    store.upsert(POINTS)
    assert store.nearest(EAST, [], [1], 5) == {}
    assert store.nearest(EAST, [10], [], 5) == {}


def test_writes_can_be_repeated(store):
    for _ in range(2):
        store.upsert(POINTS)
    for _ in range(2):
        store.delete([1, 99])
    assert list(store.nearest(EAST, [10], [1], 5)) == [2]


def test_points_survive_reopening(open_store):
    first = open_store()
    first.upsert(POINTS)
    first.close()
    second = open_store()
    assert list(second.nearest(EAST, [20], [1], 5)) == [4]
    second.close()


def test_server_that_is_away_is_an_outage():
    store = ServerStore(
        connect(load_settings(qdrant_url=f"http://127.0.0.1:{free_port()}")), "away"
    )
    with pytest.raises(Unavailable, match="Qdrant does not answer"):
        store.upsert(POINTS)
