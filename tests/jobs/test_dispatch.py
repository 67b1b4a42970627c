import base64
import json
from collections import Counter

import pytest
import redis as redis_client
from sqlalchemy import select, update

from teamlore import Unavailable
from teamlore.db.clock import db_now
from teamlore.jobs import dispatch, presence
from teamlore.jobs.bulk_slots import share_bulk_slots
from teamlore.jobs.kinds import QUEUES, Queue, select_queues
from teamlore.jobs.models import Job, WorkerPresence
from teamlore_workers.dispatcher import Dispatcher

DISTILL = Queue("distill", "bulk")
EMBED = Queue("embed", "bulk")


@pytest.fixture
def lore(open_lore, redis):
    return open_lore(redis_url=redis.url)


@pytest.fixture
def dispatcher(lore):
    with lore.database.write() as tx:
        presence.announce(tx, "worker", 4, QUEUES)
    dispatcher = Dispatcher(lore.database, QUEUES)
    yield dispatcher
    dispatcher.stop()


def messages(redis, queue):
    """Read the messages of a queue, oldest first."""
    newest_first = redis_client.from_url(redis.url).lrange(queue, 0, -1)
    return [json.loads(message) for message in reversed(newest_first)]


def task_arguments(message):
    arguments, keyword_arguments, _ = json.loads(base64.b64decode(message["body"]))
    return arguments, keyword_arguments


def job_ids(redis, queue):
    ids = []
    for message in messages(redis, queue):
        arguments, _ = task_arguments(message)
        ids.append(arguments[0])
    return ids


def test_published_jobs_are_bounded_ordered_and_refilled(lore, dispatcher, redis, monkeypatch):
    monkeypatch.setattr(dispatch, "PUBLISHED_PER_QUEUE", 2)
    jobs = [lore.submit_distill("Hello.", session=f"s{number}") for number in range(3)]
    jobs.append(lore.submit_distill("Hello.", session="urgent", priority=1))
    for _ in range(2):
        dispatcher.publish()
    assert job_ids(redis, "distill.live") == [jobs[3], jobs[0]]

    lore.runner.deliver(jobs[3])
    dispatcher.publish()
    assert job_ids(redis, "distill.live")[2:] == [jobs[1]]


def test_lost_message_is_republished_later_under_a_fresh_task_id(lore, dispatcher, redis):
    job = lore.submit_distill("Private words.")
    dispatcher.publish()
    (first,) = messages(redis, "distill.live")
    (first_deadline,) = lore.rows(select(Job.republish_at))
    redis_client.from_url(redis.url).flushall()

    lore.execute(update(Job).values(republish_at=db_now(-1)))
    dispatcher.recover()
    dispatcher.publish()

    (second,) = messages(redis, "distill.live")
    assert task_arguments(second) == ([job], {})
    assert second["headers"]["task"] == "teamlore.distill"
    assert len({first["headers"]["id"], second["headers"]["id"], job}) == 3
    assert (lore.rows(select(Job.republish_at))[0] - first_deadline).total_seconds() >= 3


@pytest.mark.parametrize(("seconds_overdue", "copies"), [(1, 1), (60, 2)])
def test_message_that_waits_in_line_is_repeated_only_much_later(
    lore, dispatcher, redis, seconds_overdue, copies
):
    job = lore.submit_distill("Hello.")
    dispatcher.publish()
    lore.execute(update(Job).values(republish_at=db_now(-seconds_overdue)))
    dispatcher.recover()
    dispatcher.publish()
    assert job_ids(redis, "distill.live") == [job] * copies


def test_job_outlives_a_broker_that_is_down(lore, dispatcher, redis):
    redis.stop()
    job = lore.submit_distill("Hello.")
    with pytest.raises(Unavailable):
        dispatcher.publish()
    redis.start()
    dispatcher.publish()
    assert job_ids(redis, "distill.live") == [job]


def test_backfill_leaves_a_slot_for_live_work(lore, dispatcher, redis):
    for number in range(8):
        lore.say("word " * 3_000, session=f"old{number}", bulk=True)
    dispatcher.publish()
    for job in job_ids(redis, "distill.bulk"):
        lore.runner.claim(job)
    live = lore.submit_distill("Now.")
    dispatcher.publish()

    assert len(job_ids(redis, "distill.bulk")) == 3
    assert job_ids(redis, "distill.live") == [live]


def shares(workers, in_flight=(), quick=()):
    """Share the slots of workers, each given as its slots and its `--queues`."""
    present = [
        WorkerPresence(slots=slots, queues=[queue.name for queue in select_queues(names)])
        for slots, names in workers
    ]
    waiting = {DISTILL: 100, EMBED: 100}
    return share_bulk_slots(waiting, Counter(in_flight), Counter(quick), present)


def test_bulk_slots_are_shared_by_what_workers_serve():
    assert shares([]) == {}
    assert shares([(1, "live,bulk")]).total() == 1
    assert shares([(5, "live,bulk")]) == {DISTILL: 2, EMBED: 2}
    assert shares([(5, "live,bulk")], in_flight={DISTILL: 3}) == {EMBED: 1}
    assert shares([(8, "distill"), (2, "embed.bulk")]) == {DISTILL: 7, EMBED: 2}
    assert shares([(5, "live,bulk")], quick={DISTILL: 30}) == {DISTILL: 32, EMBED: 2}


def test_periodic_duty_goes_to_one_worker_in_each_period(lore):
    with lore.database.write() as tx:
        assert [presence.take_turn(tx, "duty", 10**10) for _ in range(3)] == [True, False, False]


def test_status_is_unhealthy_when_work_waits_and_nothing_completes(lore):
    assert lore.call("status")["healthy"]
    lore.submit_distill("Hello.")
    assert "no worker" in lore.call("status")["problems"][0]

    with lore.database.write() as tx:
        presence.announce(tx, "stuck", 4, QUEUES)
    assert lore.call("status")["healthy"]
    lore.execute(update(Job).values(run_at=db_now(-7_300)))
    status = lore.call("status")
    assert not status["healthy"]
    assert status["problems"] == ["Jobs are waiting and none has completed for 2 hours."]
