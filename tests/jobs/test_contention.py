"""Deadlocks and lock timeouts, in the gateway and in a worker."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from teamlore import RateLimited, Unavailable
from teamlore.db import contention
from teamlore.jobs.models import Job
from teamlore.schema import migrate
from teamlore.scopes import key_locks, tree
from teamlore_gateway import invoke
from teamlore_gateway.registry import OPERATIONS
from teamlore_workers import registry
from teamlore_workers.run import MAX_WRITING_JOBS
from tests.support.harness import REPO, Harness
from tests.support.services import eventually

WAITING_FOR_LOCKS = text("SELECT count(*) FROM pg_locks WHERE NOT granted")


@pytest.fixture
def hasty(open_lore, monkeypatch):
    """A store whose locks time out almost at once."""
    monkeypatch.setattr(contention, "LOCK_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(invoke, "RETRY_SECONDS", 0)
    return open_lore()


@contextlib.contextmanager
def repo_locked(lore):
    with lore.database.write() as tx:
        key_locks.take(tx, [REPO])
        yield


def time_out_on_a_lock(lore):
    with repo_locked(lore), lore.database.write() as tx:
        key_locks.hold(tx, REPO)


def run_before_appending(monkeypatch, step):
    operation = OPERATIONS["append_events"]

    def handler(call, request):
        step(call)
        return operation.handler(call, request)

    monkeypatch.setitem(OPERATIONS, "append_events", replace(operation, handler=handler))


def test_lock_that_stays_held_gives_a_refusal_that_is_safe_to_retry(hasty):
    with repo_locked(hasty), pytest.raises(RateLimited) as refusal:
        hasty.say("Use cents.")
    assert refusal.value.code == "busy"
    assert hasty.row_counts()["sessions"] == 0


@pytest.mark.parametrize("has_stored", [False, True])
def test_call_runs_again_only_if_it_has_stored_nothing(hasty, monkeypatch, has_stored):
    attempts = []

    def commit_and_lose_a_lock(call):
        attempts.append(call)
        if len(attempts) > 1:
            return
        call.tx.now()
        if has_stored:
            tree.ensure(call.tx, tree.ScopeName(tree.ScopeType.REPO, "another"))
        call.commit()
        time_out_on_a_lock(hasty)

    run_before_appending(monkeypatch, commit_and_lose_a_lock)
    if has_stored:
        with pytest.raises(Unavailable) as failure:
            hasty.say("Use cents.")
        assert (failure.value.code, len(attempts)) == ("interrupted", 1)
    else:
        hasty.say("Use cents.")
        assert (hasty.row_counts()["sessions"], len(attempts)) == (1, 2)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_call_that_loses_a_deadlock_is_run_again(lore, monkeypatch):
    attempts = []

    def lock_in_reverse(call):
        attempts.append(call)
        call.tx.lock("second")
        call.tx.lock("first")

    run_before_appending(monkeypatch, lock_in_reverse)
    with ThreadPoolExecutor() as pool:
        with lore.database.write() as tx:
            # Whoever looks for the deadlock first is its victim.
            tx.execute(text("SET LOCAL deadlock_timeout = '1h'"))
            tx.lock("first")
            append = pool.submit(lore.say, "Use cents.")
            eventually(lambda: tx.scalar(WAITING_FOR_LOCKS))
            tx.lock("second")
        append.result()
    assert (lore.row_counts()["sessions"], len(attempts)) == (1, 2)


def test_job_that_loses_a_lock_keeps_its_attempts(hasty, monkeypatch):
    job_id = hasty.submit_distill("Use cents.", maxAttempts=1)
    handler = replace(registry.HANDLERS["distill"], function=lambda *_: time_out_on_a_lock(hasty))
    with monkeypatch.context() as patch:
        patch.setitem(registry.HANDLERS, "distill", handler)
        assert hasty.runner.deliver(job_id) == "snoozed"
    assert hasty.rows(select(Job.failures).where(Job.id == job_id)) == [0]

    hasty.make_due(job_id)
    assert hasty.runner.deliver(job_id) == "succeeded"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_jobs_behind_a_lock_leave_the_heartbeat_a_connection(lore, monkeypatch):
    # More than the pool has connections.
    job_ids = [lore.submit_distill("Use cents.", session=f"s{number}") for number in range(14)]
    all_started = threading.Barrier(len(job_ids))

    def finish_behind_the_lock(run, job):
        all_started.wait(30)
        with run.finish() as tx:
            key_locks.hold(tx, REPO)

    handler = replace(registry.HANDLERS["distill"], function=finish_behind_the_lock)
    monkeypatch.setitem(registry.HANDLERS, "distill", handler)
    with ThreadPoolExecutor(len(job_ids)) as pool, lore.database.write() as tx:
        key_locks.take(tx, [REPO])
        outcomes = pool.map(lore.runner.deliver, job_ids)
        eventually(lambda: tx.scalar(WAITING_FOR_LOCKS) >= MAX_WRITING_JOBS)
        lore.runner.heartbeat()

    # Had the heartbeat needed one of their connections, that job's lock would have timed out first.
    assert set(outcomes) == {"succeeded"}


def test_migration_outwaits_the_lock_timeout(hasty):
    with ThreadPoolExecutor() as pool:
        with hasty.database.write() as tx:
            tx.lock("migrate")
            upgrade = pool.submit(migrate.upgrade, hasty.database)
            for _ in range(3):
                with pytest.raises(OperationalError), hasty.database.write() as other:
                    other.lock("migrate")
            assert not upgrade.done()
        upgrade.result()


def test_locks_time_out_behind_pgbouncer(postgres, migrated_postgres, pgbouncer, monkeypatch):
    monkeypatch.setattr(contention, "LOCK_TIMEOUT_SECONDS", 0.05)
    url = pgbouncer.url_for(postgres.new_database(like=migrated_postgres))
    with contextlib.closing(Harness(database_url=url)) as lore:
        with pytest.raises(OperationalError) as failure:
            time_out_on_a_lock(lore)
        assert contention.is_contention(failure.value)
        lore.database.probe()
