"""A bad day gives one clear line, an unhealthy status, and a way out from `doctor`."""

import contextlib
import json
import resource
import sqlite3
import sys
from pathlib import Path

import httpx
import pytest

from teamlore import Unavailable
from teamlore.admin import store_checks
from teamlore.jobs import presence
from teamlore.jobs.kinds import select_queues
from tests.support.machine import ADMIN_TOKEN
from tests.support.services import accepts, eventually, free_port
from tests.support.transcripts import Claude

TURN = {"scopeKey": "r", "sessionId": "s", "role": "user", "content": "Hello."}
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit or /dev/full")


def faults(machine):
    findings = machine.json("doctor", exit_code=1)
    return {finding["name"]: finding for finding in findings if not finding["ok"]}


def only_line(result):
    (line,) = result.stderr.splitlines()
    return line


def zero_root_page(path, name):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page_size,) = connection.execute("PRAGMA page_size").fetchone()
        query = "SELECT rootpage FROM sqlite_schema WHERE name = ?"
        (page,) = connection.execute(query, [name]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * page_size)
        file.write(bytes(page_size))


@pytest.fixture
def ingest(tmp_path):
    Claude("c1").user("Add rate limiting to the API.").write(tmp_path / "c1.jsonl")
    return ("ingest", tmp_path / "c1.jsonl", "--repo", "r", "--wait")


def test_damaged_store_is_named_and_doctors_advice_brings_the_turns_back(laptop, ingest):
    laptop.start_embedded_gateway().run(*ingest)
    laptop.run("stop")
    zero_root_page(laptop.home / "teamlore.db", "events")

    assert "move the database's files" in faults(laptop)["Database"]["fix"]
    status = laptop.start_embedded_gateway().json("status")
    assert (status["healthy"], status["problems"][0][:21]) == (False, "The store is damaged.")
    assert "[store_damaged]" in only_line(laptop.run("verify", "--repo", "r", exit_code=1))

    laptop.run("stop")
    for file in laptop.home.glob("teamlore.db*"):
        file.rename(laptop.folder / file.name)
    laptop.start_embedded_gateway().run(*ingest)
    assert laptop.json("status")["healthy"]
    assert len(laptop.client().call("list_checkpoints", scopeKey="r")) == 1


def test_store_that_cannot_be_opened_still_gives_an_unhealthy_status(laptop):
    laptop.home.mkdir()
    (laptop.home / "teamlore.db").write_bytes(b"not a database" * 1_000)
    result = laptop.run("status", "--json", exit_code=1)
    assert json.loads(result.stdout)["healthy"] is False
    assert only_line(result).startswith("error: The store is damaged.")


@on_linux
def test_full_disk_is_named_until_there_is_room_again(laptop):
    client = laptop.start_embedded_gateway().client()
    pid = laptop.address()["pid"]
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, usual[1]))

    remember = ("remember", "Money is kept in cents.", "--repo", "r")
    assert "The disk is full" in only_line(laptop.run(*remember, exit_code=1))
    assert not client.call("status")["healthy"]
    assert "The disk is full" in faults(laptop)["Gateway"]["detail"]

    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert client.call("status")["healthy"]
    assert client.call("append_raw", **TURN)


@on_linux
def test_log_that_cannot_be_written_fails_no_request_and_no_job(laptop):
    port = free_port()
    laptop.start("serve", "--port", port, log=Path("/dev/full"))
    eventually(lambda: accepts(port) and (laptop.home / "gateway.json").exists())
    client = laptop.client()
    client.call("append_raw", **TURN)
    assert client.call("distill_checkpoint", scopeKey="r", sessionId="s")["throughSeq"] == 1


@on_sqlite
def test_damage_that_only_a_request_meets_makes_the_status_unhealthy(lore, tmp_path):
    lore.say("Hello.")
    lore.database.close()
    zero_root_page(tmp_path / "teamlore.db", "ix_events_kept_ids")

    with pytest.raises(Unavailable, match="damaged"):
        lore.say("Again.")
    assert not lore.call("status")["healthy"]
    with pytest.raises(Unavailable, match="damaged"):
        store_checks.check_fully(lore.database)


@on_sqlite
def test_job_that_meets_a_full_disk_keeps_its_attempts(lore):
    job_id = lore.submit_distill(
        *(f"Always run check{number} before merging." for number in range(20))
    )
    with lore.database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        # The file cannot grow past its present size on this connection, which the pool reuses.
        connection.exec_driver_sql("PRAGMA max_page_count = 1")

    assert lore.runner.deliver(job_id) == "parked"
    job = lore.job(job_id)
    assert (job["failures"], job["error"]["code"]) == (0, "disk_full")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_read_only_server_is_named(lore):
    with lore.database.write() as tx:
        name = lore.database.engine.url.database
        tx.connection().exec_driver_sql(
            f"ALTER DATABASE {name} SET default_transaction_read_only = on"
        )
    lore.database.close()

    with pytest.raises(Unavailable, match="read-only"):
        lore.say("Hello.")
    assert not lore.call("status")["healthy"]
    assert "primary" in lore.call("diagnose")[0]["fix"]


def test_queued_kind_that_no_worker_serves_is_named(lore):
    lore.submit_distill("Hello.")
    with lore.database.write() as tx:
        presence.announce(tx, "embedder", 4, select_queues("embed"))
    status = lore.call("status")
    assert not status["healthy"]
    assert "`teamlore worker --queues distill.live`" in status["problems"][0]


def test_stopped_redis_and_database_show_in_the_status_and_the_console(team, redis, postgres):
    gateway = team.start_gateway()
    client = team.client()
    with httpx.Client(base_url=gateway.url, follow_redirects=True, trust_env=False) as browser:
        browser.post("/console/enter", data={"token": ADMIN_TOKEN})
        assert "No worker" in browser.get("/console/operations").text

        redis.stop()
        status = client.call("status")
        assert not status["healthy"]
        assert status["problems"][0].startswith("Redis cannot be reached")
        assert '<dd class="bad">Unhealthy' in browser.get("/console/operations").text
        redis.start()
        assert client.call("status")["healthy"]

        postgres.stop()
        try:
            page = browser.get("/console")
        finally:
            postgres.start()
    assert page.status_code == 503
    assert "<h1>teamlore is not working</h1>" in page.text
