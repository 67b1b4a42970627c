from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from teamlore import Conflict, NotFound
from teamlore.checkpoints import scheduling
from teamlore.db.clock import db_now
from teamlore.evidence.models import Session
from teamlore.jobs import leases, ledger
from teamlore.jobs.models import Job, Lane
from teamlore.jobs.payloads import Embed
from teamlore.scopes.models import Scope


def ranges(lore):
    return [(checkpoint["fromSeq"], checkpoint["throughSeq"]) for checkpoint in lore.checkpoints()]


def request_embed(lore, lane=Lane.LIVE):
    with lore.database.write() as tx:
        scope_id = tx.scalar(select(Scope.id).where(Scope.type == "repo"))
        ledger.request(tx, Embed(), ledger.JobOptions(lane=lane), scope_id=scope_id)


def test_same_key_is_one_job_and_with_another_request_a_conflict(lore):
    lore.say("One.")

    def submit(_):
        return lore.call("submit_distill_job", sessionId="s1", idempotencyKey="k")

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(submit, range(6)))
    assert len({answer["jobId"] for answer in answers}) == 1
    assert [answer["deduplicated"] for answer in answers].count(True) == 5

    lore.say("Other.", session="s2")
    with pytest.raises(Conflict) as refusal:
        lore.call("submit_distill_job", sessionId="s2", idempotencyKey="k")
    assert refusal.value.code == "idempotency_conflict"

    lore.say("Elsewhere.", scopeKey="other")
    elsewhere = lore.call(
        "submit_distill_job", scopeKey="other", sessionId="s1", idempotencyKey="k"
    )
    assert not elsewhere["deduplicated"]


def test_submitting_again_reuses_the_job_before_and_after_it_ran(lore):
    job = lore.submit_distill("One.")
    assert lore.call("submit_distill_job", sessionId="s1")["jobId"] == job
    lore.drain()
    assert lore.call("submit_distill_job", sessionId="s1")["jobId"] == job


def test_unknown_session_cannot_be_distilled(lore):
    with pytest.raises(NotFound, match="no session 'nope'"):
        lore.call("submit_distill_job", sessionId="nope")


def test_two_jobs_for_one_window_make_one_checkpoint(lore):
    first = lore.submit_distill("One.")
    second = lore.call("submit_distill_job", sessionId="s1", idempotencyKey="again")["jobId"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lore.runner.deliver, [first, second]))
    (checkpoint,) = lore.checkpoints()
    assert lore.job(first)["checkpointId"] == lore.job(second)["checkpointId"] == checkpoint["id"]


def test_window_is_frozen_and_its_commit_schedules_the_remainder(lore):
    job = lore.submit_distill("One.", "Two.", "Three.", maxEvents=2)
    lore.submit_distill("Four.", "Five.")
    lore.runner.deliver(job)
    assert ranges(lore) == [(1, 2)]
    lore.drain()
    assert ranges(lore) == [(1, 2), (3, 4), (5, 5)]


def test_session_is_distilled_at_the_thresholds_and_when_idle(lore):
    lore.say("word " * 1_000)
    assert not lore.call("session_status", sessionId="s1")["shouldDistill"]
    assert scheduling.flush_sessions(lore.database) == 0

    lore.say("word " * 1_000)
    assert lore.call("session_status", sessionId="s1")["reasons"] == ["initial_char_threshold"]
    lore.drain()
    lore.say("A last word.")
    lore.drain()
    assert ranges(lore) == [(1, 2)]

    lore.execute(update(Session).values(appended_at=db_now(-scheduling.IDLE_SECONDS - 1)))
    assert scheduling.flush_sessions(lore.database) == 1
    lore.drain()
    assert ranges(lore) == [(1, 2), (3, 3)]


def test_event_larger_than_a_window_is_a_window_of_its_own(lore):
    lore.distill("word " * 5_000, "Short.")
    assert ranges(lore) == [(1, 1), (2, 2)]


def test_only_a_waiting_job_can_be_cancelled(lore):
    queued = lore.submit_distill("One.")
    running = lore.submit_distill("Two.", session="s2")
    lore.runner.claim(running)

    assert lore.call("cancel_job", jobId=queued)["cancelled"]
    assert lore.runner.deliver(queued) == "skipped"
    assert lore.call("cancel_job", jobId=running)["reason"] == "running_not_interruptible"
    assert lore.call("process_due_distills", includeActive=True)["sessions"] == 0
    assert lore.call("submit_distill_job", sessionId="s1")["status"] == "queued"


def test_job_exists_only_if_its_cause_commits(lore):
    lore.say("One.")
    woken = []
    lore.database.on_jobs_queued = lambda: woken.append(lore.rows(select(Job.status)))
    with pytest.raises(RuntimeError), lore.database.write() as tx:
        ledger.request(tx, Embed(), ledger.JobOptions(), scope_id=1)
        raise RuntimeError
    assert woken == lore.rows(select(Job.id)) == []

    request_embed(lore)
    assert woken == [["queued"]]


def test_automatic_work_coalesces_while_queued_and_never_overlaps(lore):
    lore.say("One.")
    for lane in (Lane.BULK, Lane.LIVE, Lane.BULK):
        request_embed(lore, lane)
    (first,) = lore.call("list_jobs")
    assert first["queue"] == "embed.live"

    lease = lore.runner.claim(first["id"])
    request_embed(lore)
    (second,) = lore.call("list_jobs", status="queued")
    assert lore.runner.claim(second["id"]) is None
    lore.runner.run(lease)
    assert lore.runner.deliver(second["id"]) == "succeeded"


def test_job_parks_even_if_a_newer_request_has_taken_its_place(lore):
    lore.say("One.")
    request_embed(lore)
    lease = lore.runner.claim(lore.call("list_jobs")[0]["id"])
    request_embed(lore)
    with lore.database.write() as tx:
        leases.park(tx, lease, leases.Park("Later.", code="later", seconds=60))
    assert [job["status"] for job in lore.call("list_jobs")] == ["queued", "parked"]
