"""On a laptop, embedding and learning wait for a backfill to be stored and distilled."""

import pytest
from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.evidence.models import Session
from teamlore.jobs import presence
from teamlore.jobs.kinds import QUEUES
from teamlore.jobs.models import PUBLISHED, Job
from teamlore_workers import giving_way
from teamlore_workers.dispatcher import Dispatcher


@pytest.fixture(autouse=True)
def _long_quiet(monkeypatch):
    """No test here depends on how busy the machine is."""
    monkeypatch.setattr(giving_way, "QUIET_SECONDS", 600)


def backfill(lore, sessions, **options):
    for number in range(sessions):
        lore.say("Add a retry.", session=f"s{number}", **{"bulk": True, **options})
        lore.runner.deliver(lore.call("submit_distill_job", sessionId=f"s{number}")["jobId"])


def published_kinds(lore):
    with lore.database.write() as tx:
        presence.announce(tx, "worker", 4, QUEUES)
    dispatcher = Dispatcher(lore.database, QUEUES)
    dispatcher.publish()
    dispatcher.stop()
    return set(lore.rows(select(Job.kind).where(PUBLISHED)))


def test_learning_waits_until_a_large_backfill_is_quiet(lore):
    backfill(lore, giving_way.MANY_SESSIONS)
    assert published_kinds(lore) == set()

    lore.execute(update(Session).values(appended_at=db_now(-601), distilled_at=db_now(-601)))
    assert published_kinds(lore) == {"learn"}


def test_learning_waits_only_for_the_distilling_of_a_small_backfill(lore):
    backfill(lore, 1)
    lore.say("Add a metric.", session="last", bulk=True)
    job_id = lore.call("submit_distill_job", sessionId="last")["jobId"]
    assert published_kinds(lore) == {"distill"}

    lore.runner.deliver(job_id)
    assert published_kinds(lore) == {"learn"}


def test_live_work_does_not_wait(lore):
    backfill(lore, 1, bulk=False)
    lore.say("Add a metric.", session="last", bulk=True)
    assert published_kinds(lore) == {"learn"}
