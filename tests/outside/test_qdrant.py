"""The adapter for a Qdrant server: the real client, against a mock of the server's refusals."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from teamlore import Unavailable
from teamlore.search.models import EmbeddingProgress, Source
from teamlore.search.vectors import server
from teamlore.search.vectors.repair import refill
from teamlore.search.vectors.store import Point
from teamlore.settings import load_settings

MAX_REQUEST_BYTES = 32 * 1024 * 1024
POINT = Point(1, 10, 1, np.ones(3, "float32"))
RESULTS = {"exists": {"exists": True}, "count": {"count": 0}, "query": {"points": []}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = self.path.partition("?")[0].rpartition("/")[2]
        self.server.requests.append((action, body))
        if len(body) > MAX_REQUEST_BYTES:
            self.answer(400, {"status": {"error": "Payload error: it is larger than allowed"}})
        elif status := self.server.refusals.pop(action, None):
            self.answer(status, {"status": {"error": "The stated reason"}})
        else:
            result = RESULTS.get(action, {"status": "completed"})
            self.answer(200, {"status": "ok", "result": result})

    do_POST = do_PUT = do_GET  # noqa: N815

    def answer(self, status, body):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def qdrant():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests = []
        # The status to answer once, by the last part of the path.
        mock.refusals = {}
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def store(qdrant):
    settings = load_settings(qdrant_url=f"http://127.0.0.1:{qdrant.server_port}")
    with contextlib.closing(server.ServerStore(server.connect(settings), "c")) as opened:
        yield opened


def bodies(qdrant, action):
    return [json.loads(body) for name, body in qdrant.requests if name == action]


def test_large_vectors_are_sent_in_requests_that_the_server_takes(qdrant, store):
    vector = np.random.default_rng(1).normal(scale=0.02, size=4_096).astype("float32")
    store.upsert([Point(number, 10, 1, vector) for number in range(512)])
    sent = [point["id"] for body in bodies(qdrant, "points") for point in body["points"]]
    assert sent == list(range(512))


def test_index_that_was_missed_is_made_by_the_next_write(qdrant, store):
    qdrant.refusals["index"] = 500
    with pytest.raises(Unavailable):
        store.upsert([POINT])
    store.upsert([POINT])
    store.upsert([POINT])
    assert [body["field_name"] for body in bodies(qdrant, "index")] == ["partition"] * 2


@pytest.mark.parametrize("status", [400, 401, 429])
def test_refusal_is_an_outage_with_the_servers_reason(qdrant, store, status):
    qdrant.refusals["points"] = status
    with pytest.raises(Unavailable, match="The stated reason") as raised:
        store.upsert([POINT])
    assert raised.value.code == "vectors_unavailable"


def test_search_is_exact(qdrant, store):
    store.nearest(POINT.vector, [10], [1], 5)
    assert bodies(qdrant, "query")[0]["params"]["exact"] is True


def test_sweep_makes_the_index_and_goes_on_past_a_scope_that_is_refused(lore, qdrant, store):
    lore.say("Hello.")
    with lore.database.write() as tx:
        for source in list(Source)[:2]:
            tx.add(EmbeddingProgress(model="none", scope_id=1, source=source, through_chunk_id=0))
    qdrant.refusals["count"] = 400

    with pytest.raises(Unavailable, match="The stated reason"):
        refill(lore.database, store)

    assert bodies(qdrant, "index")
    assert len({json.dumps(body["filter"]) for body in bodies(qdrant, "count")}) == 2
