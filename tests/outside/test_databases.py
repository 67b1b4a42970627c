"""Database URLs as people write them, PgBouncer, and an old SQLite."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from teamlore import InvalidRequest, Unavailable
from teamlore.schema.migrate import open_database
from teamlore.settings import load_settings
from tests.support.services import free_port


def opened(url):
    return contextlib.closing(open_database(load_settings(database_url=url)))


def idle_timeout(tx):
    return tx.scalar(text("SHOW idle_in_transaction_session_timeout"))


def test_team_works_through_pgbouncer_in_transaction_mode(team, postgres, pgbouncer):
    # A blank database, so that the migrations go through it too.
    team.settings["database_url"] = pgbouncer.url_for(postgres.new_database())
    team.start_worker()
    team.start_gateway()
    client = team.client()

    def converse(number):
        session = {"scopeKey": "r", "sessionId": f"s{number}"}
        client.call("append_raw", **session, role="user", content=f"Feed zebra{number}.")
        return client.call("submit_distill_job", **session)["jobId"]

    with ThreadPoolExecutor(4) as pool:
        job_ids = list(pool.map(converse, range(16)))
    team.run("wait", "--timeout", 120)

    jobs = [client.call("get_job", jobId=job_id) for job_id in job_ids]
    assert {(job["status"], job["attempts"]) for job in jobs} == {("succeeded", 1)}
    assert "zebra7" in team.run("search", "zebra7", "--repo", "r").stdout
    team.run("export", team.folder / "backup.jsonl")
    assert "Feed zebra7." in (team.folder / "backup.jsonl").read_text()
    assert "crashed" not in team.log.read_text()


@pytest.mark.parametrize("query", ["", "?prepare_threshold=None"])
def test_idle_guard_holds_on_every_server_behind_pgbouncer(
    postgres, migrated_postgres, pgbouncer, query
):
    url = pgbouncer.url_for(postgres.new_database(like=migrated_postgres))
    with opened(url + query) as database:
        # Three at once make PgBouncer open three servers, which later transactions rotate over.
        with database.read() as first, database.read() as second, database.write() as third:
            assert [idle_timeout(tx) for tx in (first, second, third)] == ["20s"] * 3
        servers = set()
        for _ in range(20):
            with database.write() as tx:
                servers.add(tx.scalar(text("SELECT pg_backend_pid()")))
                assert idle_timeout(tx) == "20s"
        assert len(servers) > 1
        with database.snapshot() as tx:
            assert idle_timeout(tx) == "30min"
            assert tx.scalar(text("SHOW transaction_isolation")) == "repeatable read"


def test_direct_connection_keeps_its_guard_and_its_prepared_statements(migrated_postgres):
    with opened(migrated_postgres) as database, database.read() as tx:
        assert {idle_timeout(tx) for _ in range(10)} == {"20s"}
        assert tx.scalar(text("SELECT count(*) FROM pg_prepared_statements")) > 0


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_url_for_failover_reaches_the_host_that_is_up(postgres, migrated_postgres, scheme):
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{postgres.port}"
    name = migrated_postgres.rpartition("/")[2]
    url = f"{scheme}://teamlore@{hosts}/{name}?target_session_attrs=read-write"
    with opened(url) as database, database.read() as tx:
        assert tx.scalar(text("SELECT current_database()")) == name


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:zebra@{host}/lore",
        "postgresql://user@{host}/lore?password=zebra&sslpassword=zebra",
        "postgresql://user:zebra@{host},{host}/lore",
    ],
)
def test_error_names_the_database_without_its_password(url):
    with pytest.raises(Unavailable, match="lore") as raised:
        opened(url.format(host=f"127.0.0.1:{free_port()}"))
    assert "zebra" not in raised.value.message


def test_sqlite_without_returning_is_refused_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidRequest, match=r"needs 3\.35 or newer"):
        opened(f"sqlite:///{tmp_path}/teamlore.db")
