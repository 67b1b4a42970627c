import pytest
from sqlalchemy import select

from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.evidence.models import Session
from teamlore.jobs.models import Job
from tests.support.harness import REPO


@pytest.fixture(autouse=True)
def first_commit(app):
    app.commit("Pin the zebra library", {"CLAUDE.md": "Never feed the zebra."})


def test_feeds_are_no_conversations(app, lore):
    empty_briefing = lore.briefing()
    batch_id = lore.call("create_batch", budgetUsd=1)["id"]
    app.ingest(batch_id=batch_id)
    lore.drain()

    assert lore.checkpoints() == []
    assert lore.call("list_sessions") == []
    assert lore.briefing() == empty_briefing
    assert lore.call("get_batch", batchId=batch_id)["sessions"] == 0


def test_commits_are_read_for_lessons_once_and_in_their_batch(app, lore):
    batch_id = lore.call("create_batch", budgetUsd=1)["id"]
    app.ingest(batch_id=batch_id)
    app.ingest()
    lore.drain()

    (feed,) = lore.rows(select(Session).filter_by(external_id=COMMITS_SESSION))
    (job,) = lore.rows(select(Job).filter_by(kind="learn"))
    assert (job.session_id, job.batch_id, job.lane) == (feed.id, batch_id, "bulk")
    assert [session.learned_seq for session in lore.rows(select(Session))] == [1, 1]


def test_what_is_purged_stays_gone_and_new_commits_still_arrive(app, lore):
    app.ingest()
    assert len(lore.call("search", query="zebra", types=["evidence"])) == 2
    for feed in (COMMITS_SESSION, INSTRUCTIONS_SESSION):
        lore.call("purge_session", sessionId=feed)
    app.commit("Later")
    app.ingest()

    assert "zebra" not in str(lore.dump())
    assert (app.messages(), app.instructions()) == (["Later"], [])


def test_moved_repo_joins_its_feeds_with_those_of_its_new_name(app, lore):
    app.git("checkout", "-qb", "feature")
    app.commit("Only under the old name", {"CLAUDE.md": "Old."})
    app.ingest(repo="old")
    app.git("checkout", "-q", "main")
    app.ingest()
    moved = lore.call(
        "migrate_scope", fromScope="repo", fromScopeKey="old", toScopeKey=REPO, dryRun=False
    )
    lore.drain()

    assert moved["conflicts"] == []
    assert app.messages() == ["Pin the zebra library", "Only under the old name"]
    assert app.instructions() == ["Never feed the zebra."]
    assert lore.call("list_sessions") == []
    assert lore.chains_verify()


def test_a_lesson_from_a_commit_is_its_authors_and_not_the_uploaders(app, lore):
    cause = "The root cause was that the client retries on 409, which must never be retried."
    app.commit(f"Fix the retry loop\n\n{cause}", {"a.py": "1"}, "--author=Ana <a@example.test>")
    app.ingest()
    lore.drain()
    [item] = lore.call("list_review_queue")

    lore.call("promote_memory_candidate", candidateId=item["proposal"]["id"], allowWarnings=True)

    [lesson] = lore.call("list_lessons")["lessons"]
    assert lesson["source"]["speaker"] == "Ana"
