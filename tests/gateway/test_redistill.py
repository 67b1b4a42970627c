"""Distilling stored turns again loses nothing, and proposes nothing twice."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from teamlore import Forbidden
from teamlore.checkpoints.models import Checkpoint
from teamlore.evidence.models import Session
from teamlore.jobs.models import Job
from teamlore.memories.keys import fingerprint
from teamlore.review.models import Proposal
from tests.support.harness import AGENT

RULE = "Always cache reports in Memcached."
REJECTED = "Never deploy on Fridays."


def turn(turn_id, content):
    return {"id": turn_id, "role": "user", "content": content}


def redistill(lore, **arguments):
    counts = lore.call("redistill", **arguments)
    lore.drain()
    assert counts.pop("nextCursor") is None
    return counts


def candidates(lore):
    return {
        row["id"]: (row["status"], row["candidate"]["content"], row["occurrences"])
        for row in lore.call("list_memory_candidates")
    }


def test_checkpoints_are_made_anew_by_bulk_jobs(lore):
    lore.distill("Speed up the report page.", "It is fast now.")
    lore.execute(update(Checkpoint).values(summary_text="Outdated zebra."))
    events = lore.call("list_events", sessionId="s1")
    old_job_ids = lore.rows(select(Job.id))

    assert redistill(lore) == {"queued": 1, "skippedPruned": 0, "skippedOfOthers": 0}
    (checkpoint,) = lore.checkpoints()
    assert "It is fast now." in checkpoint["summaryText"]
    assert len(lore.call("search", query="report page", types=["checkpoint"])) == 1
    assert lore.call("list_events", sessionId="s1") == events
    new_jobs = lore.rows(select(Job).where(Job.id.not_in(old_job_ids)))
    assert [(job.kind, job.lane) for job in new_jobs] == [("distill", "bulk")]
    assert lore.chains_verify()


def test_large_repo_takes_several_calls(lore, monkeypatch):
    monkeypatch.setattr("teamlore_gateway.operations.checkpoints._SESSIONS_PER_CALL", 2)
    for session in "abc":
        lore.distill("Build the page.", session=session)
    first = lore.call("redistill")
    assert first["queued"] == 2
    assert redistill(lore, cursor=first["nextCursor"])["queued"] == 1


def test_proposals_stay_as_they_were_decided(lore):
    lore.distill(RULE, "Noted.", REJECTED)
    lore.distill(RULE, session="s2")
    (rejected_id,) = [name for name, row in candidates(lore).items() if row[1] == REJECTED]
    lore.call("reject_memory_candidate", candidateId=rejected_id, reason="Not so.")
    # As a model would have put it.
    reworded = "Friday releases are forbidden."
    rejected = update(Proposal).filter_by(uuid=rejected_id)
    lore.execute(rejected.values(content=reworded, fingerprint=fingerprint(reworded)))
    before = candidates(lore)

    redistill(lore)
    assert candidates(lore) == before
    (checkpoint,) = lore.call("list_checkpoints", sessionId="s1")
    assert checkpoint["memoryCandidateCount"] == 2


def test_turn_that_gave_no_proposal_may_give_one(lore):
    lore.distill(RULE)
    lore.execute(update(Proposal).values(source_event_ids=[], content="Other.", fingerprint=""))
    redistill(lore)
    assert RULE in [content for _, content, _ in candidates(lore).values()]


@pytest.mark.parametrize(
    "correction", [{"events": [turn("b", "Right.")]}, {"remove": ["b", "c"]}, {"remove": ["a"]}]
)
def test_corrected_session_is_distilled_across_its_gaps(lore, correction):
    for name in "abc":
        lore.call("append_events", sessionId="s1", events=[turn(name, f"Build part {name}.")])
        lore.call("submit_distill_job", sessionId="s1")
        lore.drain()
    lore.call("correct_events", sessionId="s1", **correction)
    lore.drain()

    assert redistill(lore)["queued"] == 1
    (checkpoint,) = lore.checkpoints()
    seqs = [event["seq"] for event in lore.call("list_events", sessionId="s1")]
    assert (checkpoint["fromSeq"], checkpoint["throughSeq"]) == (seqs[0], seqs[-1])
    (session,) = lore.rows(select(Session))
    assert (session.undistilled_events, session.undistilled_chars) == (0, 0)


def test_jobs_that_were_waiting_do_no_harm(lore):
    lore.distill("Build the page.")
    lore.runner.deliver(lore.submit_distill(RULE))
    lore.submit_distill("Add a test.")

    lore.call("redistill")
    (learning_id,) = lore.rows(select(Job.id).filter_by(kind="learn", status="queued"))
    lore.runner.deliver(learning_id)
    assert lore.rows(select(Session.learned_seq)) == [1]
    lore.drain()
    assert [(row["fromSeq"], row["throughSeq"]) for row in lore.checkpoints()] == [(1, 3)]


def test_pruned_session_keeps_its_checkpoints(lore):
    long_ago = (datetime.now(UTC) - timedelta(days=90)).isoformat()
    lore.distill("Build the page.", at=long_ago)
    lore.call("prune_raw_events", ttlDays=30)
    before = lore.checkpoints()

    assert redistill(lore) == {"queued": 0, "skippedPruned": 1, "skippedOfOthers": 0}
    assert lore.checkpoints() == before


def test_only_an_operator_reaches_the_sessions_of_others(lore):
    lore.distill("Build the page.", session="theirs")
    lore.distill("Add a test.", session="own", by=AGENT)

    assert redistill(lore, by=AGENT) == {"queued": 1, "skippedPruned": 0, "skippedOfOthers": 1}
    with pytest.raises(Forbidden):
        lore.call("redistill", by=AGENT, sessionId="theirs")
    assert redistill(lore)["queued"] == 2


def test_later_purge_finds_everything(lore):
    lore.distill(RULE, at="2026-01-05T10:00:00Z")
    lore.distill("Add a test.", session="s2", at="2026-01-05T11:00:00Z")
    assert lore.waited("process_consolidations", day="2026-01-05")["checkpoint"]
    lore.call("promote_memory_candidate", by=AGENT, candidateId=next(iter(candidates(lore))))

    redistill(lore)
    lore.call("purge_session", sessionId="s1")
    assert "memcached" not in lore.dump().lower()
