from sqlalchemy import update

from teamlore.db.clock import db_now
from teamlore.jobs.models import Job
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
