"""Backfills of several repos share the workers."""

import random
from collections import deque

import pytest
from sqlalchemy import insert, update

from teamlore.db.base import utc_now
from teamlore.db.clock import db_now
from teamlore.ids import new_id
from teamlore.jobs import dispatch, presence
from teamlore.jobs.kinds import QUEUES
from teamlore.jobs.models import Job
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType


class Workers:
    """Takes what the dispatcher publishes, and ends one slow job at a time, the oldest first."""

    def __init__(self, lore, slots):
        self._lore = lore
        self._running = deque()
        self.started = []
        with lore.database.write() as tx:
            presence.announce(tx, "worker", slots, QUEUES)

    def publish(self, deliveries):
        for delivery in deliveries:
            assert self._lore.runner.claim(delivery.job_id)
            self._running.append(delivery.job_id)
            self.started.append(delivery.job_id)

    def run(self, jobs):
        for _ in range(jobs):
            dispatch.publish_due(self._lore.database, self)
            oldest = update(Job).filter_by(id=self._running.popleft())
            self._lore.execute(oldest.values(status="succeeded"))


def backfill(lore, repo, count, **columns):
    job_ids = [new_id() for _ in range(count)]
    with lore.database.write() as tx:
        scope = tree.ensure(tx, tree.ScopeName(ScopeType.REPO, repo))
        job = {"kind": "audit", "lane": "bulk", "status": "queued", "scope_id": scope.id}
        job |= {"payload": {}, "priority": 0, "joinable": False, "max_attempts": 1}
        job |= {"run_at": db_now(-1), "created_at": utc_now()}
        statement = insert(Job).values(job | columns)
        tx.connection().execute(statement, [{"id": job_id} for job_id in job_ids])
    return job_ids


def among(job_ids, wanted):
    return [job_id for job_id in job_ids if job_id in wanted]


def test_long_backfill_does_not_hold_up_a_short_one_and_each_keeps_its_order(lore):
    long = backfill(lore, "long", 5_000, priority=1)
    short = backfill(lore, "short", 20)
    # Two slots for bulk work, so each repo has one.
    workers = Workers(lore, slots=3)
    workers.run(40)

    assert among(workers.started, short) == short
    assert among(workers.started, long) == long[:21]


def test_repos_share_a_single_slot(lore, monkeypatch):
    monkeypatch.setattr(random, "shuffle", random.Random(0).shuffle)
    repos = [backfill(lore, name, 12) for name in ("a", "b", "c")]
    workers = Workers(lore, slots=1)
    workers.run(12)
    assert all(job_ids[0] in workers.started for job_ids in repos)


@pytest.mark.parametrize("idle_repo", [{"count": 1}, {"count": 5, "run_at": db_now(3_600)}])
def test_repo_with_little_due_leaves_its_slots_to_the_others(lore, idle_repo):
    backfill(lore, "idle", **idle_repo)
    backfill(lore, "busy", 10)
    workers = Workers(lore, slots=7)
    workers.run(1)
    assert len(workers.started) == 6
