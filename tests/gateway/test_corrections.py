"""Correcting a session that was misread, and turns that were taken back."""

import pytest
from sqlalchemy import update

from teamlore import Conflict, Forbidden
from teamlore.evidence.models import Event
from tests.support.harness import AGENT

RULE = "Always cache reports in Memcached."


def turn(turn_id, content, role="user", **metadata):
    return {"id": turn_id, "role": role, "content": content, "metadata": metadata}


def store(lore, *events, **arguments):
    lore.call("append_events", sessionId="s1", events=list(events), **arguments)
    lore.call("submit_distill_job", sessionId="s1")
    lore.drain()


def correct(lore, **arguments):
    done = lore.call("correct_events", sessionId="s1", **arguments)
    lore.drain()
    return done


def stored(lore):
    return [(event["id"], event["content"]) for event in lore.call("list_events", sessionId="s1")]


def windows(lore):
    return [(checkpoint["fromSeq"], checkpoint["throughSeq"]) for checkpoint in lore.checkpoints()]


def test_correction_inserts_replaces_and_removes_in_place(lore):
    store(lore, turn("a", "Speed up the report page."), branch="main")
    machine_text = turn("c", "Zebra notice from a hook.")
    store(lore, turn("b", "Wrong.", "assistant", machine="box"), machine_text, branch="fix")
    store(lore, turn("d", "It is fast now.", "assistant"), branch="fix")
    corrections = {
        "events": [turn("b", "Right.", "assistant"), turn("lost", "Keep the old route.")],
        "before": {"lost": "d"},
        "remove": ["c"],
    }

    assert correct(lore, **corrections) == {"added": 1, "replaced": 1, "removed": 1}
    assert correct(lore, **corrections) == {"added": 0, "replaced": 0, "removed": 0}
    events = lore.call("list_events", sessionId="s1")
    assert [(event["seq"], event["id"], event["branch"]) for event in events] == [
        (1, "a", "main"),
        (5, "b", "fix"),
        (6, "lost", "fix"),
        (7, "d", "fix"),
    ]
    assert (events[1]["content"], events[1]["metadata"]) == ("Right.", {"machine": "box"})
    assert lore.call("session_status", sessionId="s1")["rawEventCount"] == 4
    assert windows(lore) == [(1, 1), (5, 7)]
    assert "Keep the old route." in lore.briefing(branch="fix")
    assert "Zebra" not in lore.briefing(branch="fix")
    assert lore.call("search", query="zebra", types=["evidence", "checkpoint"]) == []
    assert lore.call("append_events", sessionId="s1", events=[machine_text])["added"] == 0
    assert lore.chains_verify()


def test_correction_keeps_decisions_and_drops_what_rested_on_misread_turns(lore):
    rejected = "Never deploy on Fridays."
    kept = "Always write money in cents."
    store(lore, turn("a", RULE), turn("b", rejected), turn("c", kept))
    by_text = {
        each["candidate"]["content"]: each["id"] for each in lore.call("list_memory_candidates")
    }
    lore.call("reject_memory_candidate", candidateId=by_text[rejected], reason="Not so.")

    correct(lore, remove=["a"])
    pending = lore.call("list_memory_candidates", status="pending")
    assert [(each["id"], each["candidate"]["sourceEventIds"]) for each in pending] == [
        (by_text[kept], ["c"])
    ]


def test_job_that_was_distilling_the_old_turns_stores_nothing(lore):
    lore.call("append_events", sessionId="s1", events=[turn("a", "Zebra."), turn("b", "Fix it.")])
    lore.call("submit_distill_job", sessionId="s1")
    correct(lore, remove=["a"])
    assert windows(lore) == [(3, 3)]


def test_purge_still_finds_a_consolidation_of_the_old_checkpoints(lore):
    store(lore, turn("a", "Fix the zebra page."), turn("b", "Wrong."))
    lore.waited("process_consolidations", minCheckpoints=1)
    assert lore.call("list_checkpoints", level=1)
    correct(lore, remove=["b"])
    lore.call("purge_session", sessionId="s1")
    assert lore.checkpoints() == []


def test_only_the_author_or_an_operator_corrects(lore):
    store(lore, turn("a", "Fix it."))
    with pytest.raises(Forbidden):
        correct(lore, by=AGENT, remove=["a"])
    assert stored(lore) == [("a", "Fix it.")]


def test_broken_chain_is_not_papered_over(lore):
    store(lore, turn("a", "Fix it."), turn("b", "Wrong."))
    lore.execute(update(Event).filter_by(external_id="a").values(content="Tampered."))
    with pytest.raises(Conflict, match="chain is broken"):
        correct(lore, remove=["b"])


def test_checkpoint_of_pruned_turns_is_not_given_up(lore):
    old = turn("a", "Fix the zebra page.") | {"createdAt": "2020-01-01T00:00:00Z"}
    store(lore, old, turn("b", "Wrong."))
    lore.call("prune_raw_events", ttlDays=30)
    with pytest.raises(Conflict, match="erased for their age"):
        correct(lore, remove=["b"])
    assert "zebra" in lore.briefing()


def rewind(count):
    return turn(
        "rewind", "Taken back", "tool", fact={"type": "stopped", "withdrawnRequests": count}
    )


@pytest.mark.parametrize("was_distilled", [False, True])
def test_rewound_turns_give_no_decision_step_or_proposal(lore, was_distilled):
    decision = "We decided to use Memcached for reports. Next: run drop_reports.sql."
    before = [turn("a", "Speed up the report page."), turn("b", RULE)]
    before += [turn("c", decision, "assistant"), turn("d", "Thanks!")]
    after = [rewind(2), turn("e", "Add an index instead.")]
    if was_distilled:
        store(lore, *before)
        assert lore.call("list_memory_candidates")
    store(lore, *before, *after)

    briefing = lore.briefing()
    assert "Speed up the report page." in briefing
    assert "Memcached" not in briefing
    assert "drop_reports" not in briefing
    assert lore.call("list_memory_candidates") == []
