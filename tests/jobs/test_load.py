"""A real gateway with two slots, whose requests wait for jobs, for slots and for locks."""

import asyncio
import contextlib
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from anyio import to_thread

from teamlore import Client, RateLimited
from teamlore.access.keyring import Keyring
from teamlore.db.contention import LockTimeout
from teamlore.local import connection
from teamlore.scopes import key_locks
from teamlore_gateway import job_watcher, slots, write_turns
from teamlore_gateway.app import create_app
from teamlore_gateway.invoke import perform
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.server import HttpServer, listen
from tests.support.harness import REPO, REVIEWER
from tests.support.services import eventually

SLOTS = 2
OTHER_REPO = "github.com/acme/web"


class Gateway:
    def __init__(self, lore):
        keyring = Keyring(lore.database, {"token": REVIEWER})
        app = create_app(lore.backend, keyring, OriginCheck([], "127.0.0.1"))
        config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None)
        self.server = HttpServer(config, lore.backend.job_watcher)
        self.listener = listen("127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        headers = {"Authorization": "Bearer token", "Accept": "application/json"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=30, verify=False)
        self.callers = ThreadPoolExecutor(60)

    async def serve(self):
        self.limiter = to_thread.current_default_thread_limiter()
        self.limiter.total_tokens = SLOTS
        await self.server.serve([self.listener])

    def send(self, path, **body):
        return self.callers.submit(self.http.post, path, json=body)

    def send_tool_call(self, name, **arguments):
        params = {"name": name, "arguments": arguments}
        return self.send("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=params)

    def append(self, repo, session):
        return self.send(
            "/v1/append_raw", scopeKey=repo, sessionId=session, role="user", content="Hi."
        )


@pytest.fixture
def gateway(lore):
    gateway = Gateway(lore)
    thread = threading.Thread(target=asyncio.run, args=(gateway.serve(),))
    thread.start()
    yield gateway
    gateway.server.should_exit = True
    thread.join()
    gateway.callers.shutdown()
    gateway.http.close()


@contextlib.contextmanager
def every_slot_taken(gateway, monkeypatch):
    """Hold requests inside their handler, and yield the event that lets them go."""
    entered = threading.Semaphore(0)
    release = threading.Event()
    operation = OPERATIONS["db_info"]

    def handler(call, request):
        entered.release()
        release.wait()
        return operation.handler(call, request)

    monkeypatch.setitem(OPERATIONS, "db_info", replace(operation, handler=handler))
    try:
        for _ in range(SLOTS):
            gateway.send("/v1/db_info")
            assert entered.acquire(timeout=30)
        yield release
    finally:
        release.set()


def threads_in_an_operation():
    stacks = [traceback.walk_stack(frame) for frame in sys._current_frames().values()]
    return sum(any(frame.f_code is perform.__code__ for frame, _ in stack) for stack in stacks)


def test_calls_that_wait_for_jobs_hold_no_thread_and_no_connection(lore, gateway):
    lore.say("Use cents.")
    gateway.send("/memory/ada/add", content="Use cents.").result().raise_for_status()
    session = {"scopeKey": REPO, "sessionId": "s1"}
    calls = []
    for _ in range(SLOTS):
        calls.append(gateway.send("/v1/distill_checkpoint", **session))
        calls.append(gateway.send_tool_call("distill_checkpoint", **session))
        calls.append(gateway.send("/memory/ada/consolidate"))
    eventually(lambda: lore.backend.job_watcher.waiting_calls == len(calls))

    eventually(lambda: lore.database.engine.pool.checkedout() == 0)
    eventually(lambda: threads_in_an_operation() == 0)
    assert gateway.send("/v1/get_briefing", scopeKey=REPO).result().status_code == 200
    assert not any(call.done() for call in calls)

    with lore.working():
        replies = [call.result() for call in calls]
    assert {reply.status_code for reply in replies} == {200}
    assert replies[0].json()["result"]["summaryShort"] == "Use cents."
    assert replies[1].json()["result"]["structuredContent"] == replies[0].json()
    assert gateway.limiter.total_tokens == SLOTS


def test_call_that_stored_before_its_wait_is_not_run_again(lore, gateway, monkeypatch):
    operation = OPERATIONS["distill_checkpoint"]
    attempts = []

    async def lose_a_lock_afterwards(call, request):
        attempts.append(await operation.handler(call, request))
        raise LockTimeout

    failing = replace(operation, handler=lose_a_lock_afterwards)
    monkeypatch.setitem(OPERATIONS, "distill_checkpoint", failing)
    lore.say("Use cents.")
    reply = gateway.send("/v1/distill_checkpoint", scopeKey=REPO, sessionId="s1")
    eventually(lambda: lore.backend.job_watcher.waiting_calls == 1)
    with lore.working():
        assert reply.result().json()["error"]["code"] == "interrupted"
    assert len(attempts) == 1


def test_call_that_waits_when_the_gateway_stops_gets_its_job_id(lore, gateway):
    lore.say("Use cents.")
    reply = gateway.send("/v1/distill_checkpoint", scopeKey=REPO, sessionId="s1")
    eventually(lambda: lore.backend.job_watcher.waiting_calls == 1)

    gateway.server.should_exit = True

    job_id = reply.result().json()["result"]["jobId"]
    assert lore.job(job_id)["status"] == "queued"


def test_call_past_the_limit_of_waiters_gets_its_job_id(lore, monkeypatch):
    monkeypatch.setattr(job_watcher, "MAX_WAITING_CALLS", 0)
    monkeypatch.setattr("teamlore_gateway.call.WAIT_SECONDS", 3_600)
    lore.say("Use cents.")
    job_id = lore.call("distill_checkpoint", sessionId="s1")["jobId"]
    assert lore.job(job_id)["status"] == "queued"


def test_probes_answer_with_no_slot_and_no_connection_free(lore, gateway, monkeypatch):
    engine = lore.database.engine
    with every_slot_taken(gateway, monkeypatch), contextlib.ExitStack() as connections:
        for _ in range(40 if lore.database.on_sqlite else 12):
            connections.enter_context(engine.connect())
        for path in ("/healthz", "/readyz"):
            assert gateway.http.get(path).json() == {"ok": True}


def test_burst_of_fifty_queues_and_is_served(gateway, monkeypatch):
    with every_slot_taken(gateway, monkeypatch):
        calls = [gateway.send("/v1/list_jobs") for _ in range(50)]
        eventually(lambda: gateway.limiter.statistics().tasks_waiting == 50)
    assert {call.result().status_code for call in calls} == {200}


def test_overload_is_refused_on_every_route_and_the_client_waits_it_out(lore, gateway, monkeypatch):
    monkeypatch.setattr(slots, "MAX_QUEUED_REQUESTS", 1)
    with every_slot_taken(gateway, monkeypatch) as release:
        queued = gateway.send("/v1/list_jobs")
        eventually(lambda: gateway.limiter.statistics().tasks_waiting == 1)
        refusals = [
            gateway.append(REPO, "refused").result(),
            gateway.send_tool_call("status").result(),
            gateway.send("/memory/ada/add", content="Hi.").result(),
            gateway.http.get("/console"),
        ]
        for refusal in refusals:
            assert refusal.status_code == 429
            assert 1 <= int(refusal.headers["Retry-After"]) <= 3
        with pytest.raises(RateLimited) as refusal_of_hook:
            connection.Connection(gateway.url, "token", starts_gateway=False).post("/v1/status", {})
        assert refusal_of_hook.value.code == "overloaded"
        assert lore.row_counts()["sessions"] == 0

        def pause_until_there_is_room(_seconds):
            release.set()
            queued.result()

        clock = SimpleNamespace(sleep=pause_until_there_is_room, monotonic=time.monotonic)
        monkeypatch.setattr(connection, "time", clock)
        client = Client(gateway.url, "token")
        client.call("append_raw", scopeKey=REPO, sessionId="s", role="user", content="Hi.")
        assert release.is_set()
    assert lore.row_counts()["sessions"] == 1


def test_writers_behind_one_repos_lock_hold_up_no_other_repo(lore, gateway, monkeypatch):
    monkeypatch.setattr(write_turns, "MAX_QUEUED_PER_REPO", 12)
    # The writers that have a turn keep their slots while they wait for the lock.
    monkeypatch.setattr(write_turns, "MAX_WRITERS_PER_REPO", SLOTS - 1)
    lore.say("Use cents.", scopeKey=OTHER_REPO)
    with lore.database.write() as tx:
        key_locks.take(tx, [REPO])
        writes = [gateway.append(REPO, f"s{number}") for number in range(13)]
        eventually(lambda: lore.backend.write_turns.queued_writers == 12)

        assert gateway.append(REPO, "refused").result().json()["error"]["code"] == "overloaded"
        assert gateway.send("/v1/get_briefing", scopeKey=OTHER_REPO).result().status_code == 200
        # SQLite has one writer, so only reads go on there.
        if not lore.database.on_sqlite:
            assert gateway.append(OTHER_REPO, "s2").result().status_code == 200
        assert not any(write.done() for write in writes)
    assert {write.result().status_code for write in writes} == {200}
