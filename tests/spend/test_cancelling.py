"""Cancelled work stays cancelled, and is not paid for."""

import pytest
from sqlalchemy import update
from starlette.requests import Request

from teamlore.checkpoints import scheduling
from teamlore.db.clock import db_now
from teamlore.evidence.models import Session
from teamlore.lessons import scheduling as learning
from teamlore_gateway.console import jobs as jobs_page
from teamlore_gateway.console.visit import Form, Visit
from tests.support.harness import REVIEWER

ASK = "Add rate limiting to the API."


@pytest.fixture
def cancelled(lore):
    """A live conversation's job, which was cancelled while a cap parked it."""
    lore.call("set_budgets", scopeKey=None, usdPerDay=0)
    job_id = lore.submit_distill(ASK)
    lore.drain()
    assert lore.job(job_id)["status"] == "parked"
    lore.say("One more thing.")
    lore.call("cancel_job", jobId=job_id)
    lore.call("set_budgets", scopeKey=None, usdPerDay=5)
    return job_id


def ingest_again(lore, **arguments):
    return lore.call("submit_distill_job", sessionId="s1", retryFailed=True, **arguments)


def do_everything_automatic(lore):
    lore.call("process_due_distills", includeActive=True)
    lore.say(*["A long turn. " * 500] * 4)
    ingest_again(lore)
    lore.execute(update(Session).values(appended_at=db_now(-3_600)))
    scheduling.flush_sessions(lore.database)
    learning.schedule_backlog(lore.database)
    lore.recover()
    lore.drain()


def test_nothing_automatic_resumes_a_cancelled_job(lore, provider, cancelled):
    do_everything_automatic(lore)
    ingest_again(lore, batchId=lore.call("create_batch", budgetUsd=1)["id"])
    lore.drain()

    assert provider.requests == []
    assert [job["id"] for job in lore.call("list_jobs")] == [cancelled]
    assert lore.call("list_due_distill_sessions")["count"] == 0
    assert "rate limiting" in lore.briefing()


def test_retry_drops_the_old_reason_and_distills_the_new_turns_too(lore, cancelled):
    do_everything_automatic(lore)
    assert lore.call("retry_job", jobId=cancelled)["error"] is None
    lore.drain()
    assert lore.call("status")["undistilledSessions"] == 0


def test_asking_for_a_checkpoint_resumes_it(lore, cancelled):
    assert lore.waited("distill_checkpoint", sessionId="s1")["throughSeq"] == 2


def test_only_a_new_batch_takes_over_from_a_cancelled_one(lore, provider):
    batch_id = lore.call("create_batch", budgetUsd=0)["id"]
    lore.distill(ASK, batchId=batch_id)
    lore.call("cancel_batch", batchId=batch_id)
    ingest_again(lore)
    do_everything_automatic(lore)
    assert provider.requests == []

    ingest_again(lore, batchId=lore.call("create_batch", budgetUsd=1)["id"])
    lore.drain()
    assert lore.call("status")["undistilledSessions"] == 0


def test_console_offers_no_retry_for_a_job_of_a_cancelled_batch(lore, cancelled):
    batch_id = lore.call("create_batch", budgetUsd=0)["id"]
    lore.distill(ASK, session="s2", batchId=batch_id)
    lore.call("cancel_batch", batchId=batch_id)

    url = {"path": "/console/jobs", "query_string": b"status=cancelled"}
    request = Request({"type": "http", "headers": [], **url})
    page = jobs_page.show(Visit(lore.backend, REVIEWER, request, Form(), csrf="")).body.decode()
    assert (page.count("<article"), page.count('value="retry"')) == (2, 1)


def test_cancelled_reading_for_lessons_is_not_submitted_again(lore):
    lore.runner.deliver(lore.submit_distill(ASK))
    (job,) = lore.call("list_jobs", operation="learn")
    lore.call("cancel_job", jobId=job["id"])
    learning.schedule_backlog(lore.database)
    assert len(lore.call("list_jobs", operation="learn")) == 1


def test_job_that_a_cap_no_longer_holds_has_no_reason(lore):
    batch_id = lore.call("create_batch", budgetUsd=0)["id"]
    lore.distill(ASK, batchId=batch_id)
    lore.distill(ASK, session="s2", batchId=batch_id)
    lore.say("It comes alive, and leaves the batch.", session="s2")
    lore.call("top_up_batch", batchId=batch_id, addUsd=1)
    jobs = lore.call("list_jobs")
    assert [(job["status"], job["error"]) for job in jobs] == [("queued", None)] * 2
