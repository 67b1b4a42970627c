"""A rejected, corrected or deactivated statement is gone or marked wherever it would appear."""

import pytest
from sqlalchemy import select

from teamlore.evidence.models import Session
from teamlore.lessons.store import set_aside
from teamlore.memories import store as memories
from teamlore.memories.models import COLD, Memory
from teamlore.review.models import Proposal
from teamlore.review.overruled import MARK, overruled_in

RULE = "Never use transactions in the importer."
OTHER = "Never use threads in the exporter."
PROMPT = f"Speed up the import. {RULE} {OTHER}"
ECHO = "Understood: I will keep transactions out of the importer, and never use them there."
CORRECTED = "Always use transactions in the importer."


@pytest.fixture
def rule(lore):
    lore.distill(PROMPT, ECHO, "Now add a progress bar.", "Added it.")
    proposed = lore.call("list_memory_candidates")
    (candidate,) = [found for found in proposed if found["candidate"]["content"].endswith(RULE)]
    return candidate


def covers(lore, seq, text, session="s1"):
    (session_id,) = lore.rows(select(Session.id).filter_by(external_id=session))
    with lore.database.read() as tx:
        return overruled_in(tx, [session_id]).covers(session_id, seq, text)


def approve(lore, rule):
    return lore.call("promote_memory_candidate", candidateId=rule["id"])["key"]


def reject(lore, rule):
    lore.call("reject_memory_candidate", candidateId=rule["id"], reason="No.")


def correct(lore, rule):
    lore.call("correct_memory", key=approve(lore, rule), content=CORRECTED)


def deactivate(lore, rule):
    lore.call("deactivate_memory", key=approve(lore, rule))


every_verdict = pytest.mark.parametrize("overrule", [reject, correct, deactivate])


@every_verdict
def test_verdict_covers_the_statement_and_nothing_beside_it(lore, rule, overrule):
    assert not covers(lore, 1, RULE)
    overrule(lore, rule)

    for text in (RULE, PROMPT, f"The user said: {RULE}", "Never use transactions in…"):
        assert covers(lore, 1, text)
    assert covers(lore, 2, ECHO)
    for text in (OTHER, f"The user said: {OTHER}", "Speed up the import.", "Never use threads…"):
        assert not covers(lore, 1, text)
    assert not covers(lore, 3, CORRECTED)


@every_verdict
def test_handoffs_and_checkpoints_drop_or_mark_it(lore, rule, overrule):
    assert RULE in str(lore.checkpoints()[0]["decisions"])
    overrule(lore, rule)

    (hit,) = lore.call("search", query="transactions importer", types=["checkpoint"])
    assert f"{RULE} {MARK}" in hit["snippet"]
    for view in (lore.checkpoints()[0], lore.call("get_working_summary", sessionId="s1")):
        assert RULE not in str(view["decisions"])
        assert OTHER in str(view["decisions"])
        assert str(view).count(RULE) == str(view).count(f"{RULE} {MARK}") > 0
        assert f"{OTHER} {MARK}" not in str(view)
    assert lore.call("list_events", sessionId="s1")[0]["content"] == PROMPT


@every_verdict
def test_verdict_holds_in_a_conversation_that_repeated_it(lore, rule, overrule):
    lore.distill(PROMPT, session="s2")
    overrule(lore, rule)
    assert covers(lore, 1, RULE, session="s2")


def test_restored_memory_holds_again(lore, rule):
    key = approve(lore, rule)
    lore.call("deactivate_memory", key=key)
    lore.call("correct_memory", key=key, content=rule["candidate"]["content"])
    assert not covers(lore, 1, RULE)


def test_statement_that_is_made_again_after_its_correction_is_news(lore, rule):
    correct(lore, rule)
    lore.say(RULE)
    assert covers(lore, 1, RULE)
    assert not covers(lore, 5, RULE)


def test_skipping_is_no_verdict(lore, rule):
    with lore.database.write() as tx:
        set_aside(tx, tx.scalar(select(Proposal).filter_by(uuid=rule["id"])), "Later.")
    assert not covers(lore, 1, RULE)


def test_rejecting_a_repeat_of_a_memory_is_no_verdict(lore, rule):
    lore.call("remember", content=rule["candidate"]["content"])
    reject(lore, rule)
    assert not covers(lore, 1, RULE)


@pytest.mark.parametrize(
    ("author", "status", "reason", "has_successor", "is_verdict"),
    [
        ("sleep", COLD, "It was not used.", False, False),
        ("sleep", COLD, "Another memory says the same.", True, False),
        ("sleep", COLD, "A newer memory says otherwise.", True, True),
        ("teamlore", "inactive", "The turns that it came from were taken back.", False, False),
        ("teamlore", "inactive", "A conversation of 2026-01-01 says otherwise.", False, True),
    ],
)
def test_worker_overrules_only_what_it_found_untrue(
    lore, rule, author, status, reason, has_successor, is_verdict
):
    key = approve(lore, rule)
    lore.call("remember", key="next", content="The importer has its own way with transactions.")
    with lore.database.write() as tx:
        by_key = {memory.key: memory for memory in tx.scalars(select(Memory))}
        successor = by_key["next"] if has_successor else None
        memories.deactivate(
            tx, by_key[key], author=author, status=status, reason=reason, successor=successor
        )
    assert covers(lore, 1, RULE) == is_verdict
