"""What a job costs in statements, and the connections that it runs them on."""

import contextlib

import pytest
from sqlalchemy import Engine, event, select, text, update

from teamlore.db import engines
from teamlore.db.clock import db_now
from teamlore.jobs import leases
from teamlore.jobs.models import Job

only_on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@contextlib.contextmanager
def recorded_statements():
    statements = []

    def record(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", record)
    try:
        yield statements
    finally:
        event.remove(Engine, "before_cursor_execute", record)


@only_on_postgresql
def test_distill_by_a_model_takes_29_statements(open_lore, provider):
    lore = open_lore(**provider.settings)
    job = lore.submit_distill("Please handle case one.")
    with recorded_statements() as statements:
        assert lore.runner.deliver(job) == "succeeded"
    assert len(provider.requests) == 1
    assert len(statements) == 29


def test_heartbeat_renews_every_current_lease_in_one_statement(lore):
    jobs = [lore.submit_distill("Hello.", session=f"s{number}") for number in range(3)]
    held = [lore.runner.claim(job) for job in jobs]
    lore.expire_lease(jobs[0])
    lore.runner.claim(jobs[0])
    lore.execute(update(Job).values(lease_expires_at=db_now(-1)))

    with lore.database.write() as tx, recorded_statements() as statements:
        leases.renew(tx, held)
    assert len(statements) == 1
    assert lore.rows(select(Job.id).where(Job.lease_expires_at < db_now())) == [jobs[0]]


@only_on_postgresql
def test_job_leaves_its_connections_prepared_statements(open_lore, provider):
    lore = open_lore(**provider.settings)
    job = lore.submit_distill("Please handle case one.")
    with lore.database.write() as tx:
        tx.connection().connection.driver_connection.execute("SELECT 'kept'", prepare=True)
    lore.runner.deliver(job)
    assert "SELECT 'kept'" in lore.rows(text("SELECT statement FROM pg_prepared_statements"))


@only_on_postgresql
def test_connection_that_died_while_idle_is_replaced(lore, open_lore, monkeypatch):
    monkeypatch.setattr(engines, "_PING_AFTER_SECONDS", 0)
    own_pid = text("SELECT pg_backend_pid()")
    (pid,) = lore.rows(own_pid)
    assert open_lore().rows(text(f"SELECT pg_terminate_backend({pid}, 5000)")) == [True]
    assert lore.rows(own_pid) != [pid]
