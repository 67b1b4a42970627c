"""A retraction travels to another store, and no older export undoes it."""

from tests.erasure import planting
from tests.erasure.planting import AUTHOR, SESSION, WORD, exported, holds, load, upload
from tests.support.harness import REPO, REVIEWER


def status(lore, key):
    return lore.call("get_memory", key=key)["status"]


def test_deactivation_and_purge_are_applied_once(lore, other):
    other.call("remember", key="retired", content="Releases are cut from develop.")
    other.call("remember", key="contact", content=f"The pilot customer is {WORD}.")
    older = exported(other)
    other.call("deactivate_memory", key="retired")
    other.call("purge_memory", key="contact")
    other.call("remember", key="contact", content="There is no pilot customer.")
    load(lore, older)

    retracted = load(lore, exported(other)).retracted

    assert (retracted.deactivated_memories, retracted.purged_memories) == (1, 1)
    assert lore.call("get_memory", key="contact")["content"] == "There is no pilot customer."
    load(lore, older)
    assert status(lore, "retired") == "inactive"
    assert not holds(lore)

    lore.call("remember", key="retired", content="Releases are cut from develop.")
    load(lore, exported(other))
    assert status(lore, "retired") == "active"
    assert lore.call("list_review_queue") == []


def test_memory_that_was_reviewed_or_reworded_here_waits_for_a_reviewer(lore, other):
    for key in ("retired", "purged"):
        other.reviewed(key, f"This one is {key}.")
    other.call("remember", key="reworded", content="Releases are cut from develop.")
    load(lore, exported(other))
    lore.call("remember", key="reworded", content="Releases are cut from main.")
    for key in ("retired", "reworded"):
        other.call("deactivate_memory", key=key)
    other.call("purge_memory", key="purged")

    for _ in range(2):
        waiting = load(lore, exported(other)).retracted.for_review
        reasons = {memory.key: memory.why for memory in waiting}
        assert reasons == {"purged": "purged", "retired": "deactivated", "reworded": "deactivated"}
        assert [status(lore, key) for key in reasons] == ["active"] * 3
        assert len(lore.call("list_review_queue")) == 3


def reviewed_conversation(lore):
    upload(lore)
    planting.work_on(lore)
    candidates = lore.call("list_memory_candidates", status="pending")
    planted = next(each for each in candidates if WORD in each["candidate"]["content"])
    approved = {"candidateId": planted["id"], "key": "upheld", "allowWarnings": True}
    lore.call("promote_memory_candidate", **approved)


def test_forgotten_conversation_goes_here_too_and_stays_away(lore, other):
    reviewed_conversation(other)
    older = exported(other)
    load(lore, older)
    other.call("forget_session", by=AUTHOR, sessionId=SESSION)

    assert load(lore, exported(other)).retracted.sessions == 1

    load(lore, older)
    assert upload(lore, scopeKey="elsewhere")["added"] == 0
    assert not holds(lore)


def test_conversation_that_was_forgotten_before_it_arrived_is_not_imported(lore, other):
    reviewed_conversation(other)
    lore.call("forget_session", by=AUTHOR, sessionId=SESSION, unsentTurns={})
    for mode in ("restored", "merged"):
        assert load(lore, exported(other)).mode == mode
        assert not holds(lore)


def test_purged_session_goes_and_its_reviewed_memory_is_named(lore, other):
    reviewed_conversation(other)
    load(lore, exported(other))
    other.call("purge_session", sessionId=SESSION)

    retracted = load(lore, exported(other)).retracted

    assert [(memory.key, memory.why) for memory in retracted.for_review] == [
        ("upheld", "source_purged")
    ]
    assert (retracted.sessions, lore.call("list_events", sessionId=SESSION)) == (1, [])


def test_erased_string_goes_here_too_and_stays_away(lore, other):
    reviewed_conversation(other)
    older = exported(other)
    load(lore, older)
    lore.say(f"Only here: {WORD.upper()}.")
    other.call("purge_text", leakedText=WORD, dryRun=False)

    assert load(lore, exported(other)).retracted.rewritten > 0

    assert load(lore, older).added == load(other, older).added == {}
    upload(lore, "codex:later")
    assert not holds(lore)
    assert not holds(other)
    assert lore.chains_verify()


def test_sharing_is_no_retraction(lore, other):
    upload(other, scope="private", scopeKey=REPO)
    load(lore, exported(other, "author"))
    lore.say("Only here.", session=SESSION, by=AUTHOR)
    other.call("share_session", by=AUTHOR, sessionId=SESSION)
    load(lore, exported(other, "author"))
    assert holds(lore, "Only here.")


def test_merge_keeps_its_own_audit_log_and_a_restore_copies_one(lore, other):
    upload(other)
    other.call("prune_raw_events", ttlDays=1e-9, force=True)
    other.call("purge_session", sessionId=SESSION)
    load(lore, exported(other), by=REVIEWER)
    other.call("purge_scope", dryRun=False)
    load(lore, exported(other), by=REVIEWER)
    assert [(action, subject) for _, action, subject in planting.audited(lore)] == [
        ("prune_raw_events", f"7 turns of {SESSION}"),
        ("purge_session", SESSION),
        ("import", ""),
    ]
