"""On PostgreSQL, an erasure and the jobs of its scope cannot deadlock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from teamlore.erasure import planning
from teamlore.erasure.text import search
from teamlore.jobs.models import Job
from tests.erasure.planting import AUTHOR, TEAMMATE, WORD, exported, holds, load
from tests.erasure.test_previews import recorded_statements

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def first_position(statements, *parts):
    return next(
        position
        for position, statement in enumerate(statements)
        if all(part in statement for part in parts)
    )


def test_every_erasure_locks_jobs_then_sessions_then_the_scope(lore):
    lore.say("Hello.", session="purged")
    lore.say("Hello.", session="forgotten")
    lore.say(f"The key is {WORD}.", session="leaked")
    lore.say("Hello.", session="theirs", by=TEAMMATE)
    lore.say("Psst.", session="private", by=AUTHOR, scope="private", scopeKey="github.com/acme/api")
    older_export = exported(lore)
    erasures = [
        lambda: lore.call("purge_session", sessionId="purged"),
        lambda: lore.call("forget_session", sessionId="forgotten"),
        lambda: lore.call("purge_text", leakedText=WORD, dryRun=False),
        lambda: lore.call("purge_person", name=TEAMMATE.name, dryRun=False),
        lambda: lore.call("share_session", by=AUTHOR, sessionId="private"),
        lambda: load(lore, older_export),
        lambda: lore.call("purge_scope", dryRun=False),
    ]
    for erase in erasures:
        with recorded_statements(lore) as statements:
            erase()
        jobs = first_position(statements, "UPDATE jobs")
        sessions = first_position(statements, "FROM sessions", "FOR NO KEY UPDATE")
        scope = first_position(statements, "pg_advisory_xact_lock(", "locked_scope")
        totals = first_position(statements, "INSERT INTO index_totals")
        assert jobs < sessions < scope < totals


def test_job_that_is_claimed_during_a_purge_is_put_off(lore, monkeypatch):
    lore.say(f"The key is {WORD}.", session="leaked")
    job_id = lore.submit_distill("Always lock the gate.", session="other")
    plan = planning.plan
    statuses = []

    def deliver_and_plan(tx, target):
        pool.submit(lore.runner.deliver, job_id).result(timeout=10)
        statuses.extend(lore.rows(select(Job.status).filter_by(id=job_id)))
        return plan(tx, target)

    monkeypatch.setattr(planning, "plan", deliver_and_plan)
    with ThreadPoolExecutor() as pool:
        lore.call("purge_session", sessionId="leaked")

    assert statuses == ["queued"]
    assert lore.job(job_id)["error"]["code"] == "snoozed"
    lore.make_due(job_id)
    lore.drain()
    assert lore.job(job_id)["status"] == "succeeded"


def test_string_that_arrives_while_its_purge_takes_locks_is_erased(lore, monkeypatch):
    lore.say(f"The key is {WORD}.", session="first")
    find = search.find
    late_sessions = ["late"]

    def find_and_append(tx, leaked):
        hits = find(tx, leaked)
        if late_sessions:
            lore.say(f"Mine is {WORD} too.", session=late_sessions.pop())
        return hits

    monkeypatch.setattr(search, "find", find_and_append)

    assert lore.call("purge_text", leakedText=WORD, dryRun=False)["events"] == 2
    assert not holds(lore)
    assert lore.chains_verify()
