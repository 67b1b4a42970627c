from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.evidence.models import Session
from teamlore.jobs.models import Job
from teamlore.lessons import judging
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, COLD, Memory
from teamlore.providers.models import JournalledReply
from teamlore_workers.pruning import JOB_DAYS, prune


def test_old_jobs_and_replies_go_but_not_what_is_needed(open_lore, provider):
    lore = open_lore(**provider.settings)
    long_ago = db_now(-(JOB_DAYS + 1) * 86_400)
    for session in ("old", "busy"):
        lore.distill("Hello.", session=session)
    failed = lore.submit_distill("Hello.", session="failed", maxAttempts=1)
    lore.runner.claim(failed)
    lore.expire_lease(failed)
    lore.execute(update(Job).values(finished_at=long_ago))
    lore.execute(update(JournalledReply).values(created_at=long_ago))
    lore.runner.deliver(lore.submit_distill("Hello.", session="recent"))
    lore.submit_distill("More.", session="busy")

    prune(lore.database)

    jobs = lore.call("list_jobs", operation="distill")
    assert [job["sessionId"] for job in jobs] == ["busy", "recent", "failed"]
    assert lore.row_counts()["replies"] == 2
    assert lore.call("status")["spend"]["todayUsd"] == provider.bill
    lore.runner.deliver(lore.submit_distill("More.", session="old"))
    assert len(lore.checkpoints()) == 4


def make_cold(lore, key):
    lore.call("remember", key=key, content=f"The {key} fact.")
    long_ago = db_now(-3 * 86_400)
    lore.execute(update(Memory).filter_by(key=key).values(status=COLD, updated_at=long_ago))


def test_cold_retention_leaves_running_jobs_and_paid_replies_alone(open_lore, provider):
    lore = open_lore(**provider.settings, cold_retention_days=1)
    lore.distill("Hello.")
    running = lore.submit_distill("More.")
    lore.runner.claim(running)
    make_cold(lore, "old")
    replies = lore.row_counts()["replies"]

    prune(lore.database)

    assert lore.rows(select(Memory.key)) == []
    assert lore.job(running)["status"] == "running"
    assert lore.row_counts()["replies"] == replies > 0


def test_cold_memory_that_is_restored_just_before_its_purge_stays(open_lore, monkeypatch):
    lore = open_lore(cold_retention_days=1)
    make_cold(lore, "wanted")
    lock_scope = memories.lock_scope

    def restore_and_lock(tx, scope_id):
        tx.execute_and_count(update(Memory).values(status=ACTIVE))
        lock_scope(tx, scope_id)

    monkeypatch.setattr(memories, "lock_scope", restore_and_lock)
    prune(lore.database)

    assert lore.rows(select(Memory.key)) == ["wanted"]


def test_cancelled_work_is_not_paid_for_a_month_later(open_lore, provider):
    lore = open_lore(**provider.settings)
    lore.say("Always run the linter before you commit, or CI will fail.", session="said")
    lore.runner.deliver(lore.call("submit_distill_job", sessionId="said")["jobId"])
    for job in lore.call("list_jobs", status="queued"):
        lore.runner.deliver(job["id"])
    lore.submit_distill("Hello.", session="waiting")
    waiting = lore.call("list_jobs", status="queued")
    for job in waiting:
        lore.call("cancel_job", jobId=job["id"])
    lore.execute(update(Session).values(appended_at=db_now(-(JOB_DAYS + 2) * 86_400)))
    lore.execute(update(Job).values(finished_at=db_now(-(JOB_DAYS + 1) * 86_400)))
    paid = len(provider.requests)

    prune(lore.database)
    judging.schedule_backlog(lore.database)
    lore.distill(session="waiting")

    assert {job["operation"] for job in waiting} == {"distill_checkpoint", "judge"}
    assert len(provider.requests) == paid
