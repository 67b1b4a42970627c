"""Sleep and review keep what may be true, ask once, and go by when a thing was said."""

import pytest
from sqlalchemy import delete, select, update

from teamlore.evidence.models import Event
from teamlore.memories.models import Memory, SleepProgress
from teamlore.sleep.models import ClaimKey, Cycle

BAN = "Nattjobbet får inte skicka kundernas uppgifter till den externa testservern."
LIFTED = "Nattjobbet får skicka kundernas uppgifter till den externa testservern."
SPRING = "2024-04-02T09:00:00Z"
SUMMER = "2024-07-15T09:00:00Z"
AUTUMN = "2024-10-20T09:00:00Z"


def contents(lore):
    return sorted(memory["content"] for memory in lore.call("list_memories"))


def queue(lore):
    return lore.call("list_review_queue")


def say(lore, text, at):
    lore.distill(f"Remember that {text}", session=at, at=at)


def approve(lore, item):
    candidate_id = item["proposal"]["id"]
    return lore.call("promote_memory_candidate", candidateId=candidate_id, allowWarnings=True)


def sleep_on_everything(lore):
    lore.execute(update(Memory).values(examined=SleepProgress.NOT))
    return lore.waited("sleep")


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("reject_memory_update_candidate", [BAN, LIFTED]),
        ("apply_memory_update_candidate", [LIFTED]),
    ],
)
def test_doubt_keeps_both_and_is_asked_about_once(lore, answer, left):
    lore.call("remember", key="ban", content=BAN)
    lore.waited("sleep")
    lore.call("remember", key="lifted", content=LIFTED)
    lore.waited("sleep")
    sleep_on_everything(lore)
    assert contents(lore) == [BAN, LIFTED]
    (question,) = queue(lore)
    assert question["diff"] == f"-{BAN}\n+{LIFTED}"

    lore.call(answer, candidateId=question["proposal"]["id"], reason="So it is.")
    lore.call("remember", key="lifted", content=LIFTED, tags=["privacy"])
    assert sleep_on_everything(lore)["changes"] == []
    assert queue(lore) == []
    assert contents(lore) == left


def test_memories_that_an_earlier_release_compared_are_still_found(lore):
    lore.call("remember", content="The pool size is 4.")
    lore.waited("sleep")
    lore.execute(delete(ClaimKey))
    lore.execute(update(Cycle).values(state={}))
    lore.call("remember", content="The pool size is 8.")
    lore.waited("sleep")
    assert contents(lore) == ["The pool size is 8."]


def test_series_does_not_flood_the_inbox(lore):
    for number in range(25):
        lore.call("remember", content=f"Released build {number} to the beta group.")
    lore.waited("sleep")
    assert len(contents(lore)) == 25
    assert len(queue(lore)) == 20


def test_opposite_is_no_repeat_in_review(lore):
    say(lore, BAN, SPRING)
    say(lore, LIFTED, SUMMER)
    ban, lifted = queue(lore)
    assert (ban["content"], lifted["content"]) == (BAN, LIFTED)

    approve(lore, ban)
    approve(lore, lifted)
    (pair,) = lore.call("audit_memory_duplicates")["duplicatePairs"]
    assert pair["updateCandidate"] is None


def test_opposite_of_a_memory_is_offered_in_its_place(lore):
    lore.reviewed("ban", BAN)
    assert lore.candidate(f"Remember that {LIFTED}")["targetMemoryKey"] == "ban"


def test_old_transcript_does_not_displace_a_newer_word(lore):
    say(lore, "the batch size is 500 rows.", AUTUMN)
    say(lore, "we use Vite for builds.", AUTUMN)
    for item in queue(lore):
        approve(lore, item)
    say(lore, "the batch size is 100 rows.", SPRING)
    say(lore, "we use webpack for builds.", SPRING)

    # The number is surely outdated. The tool may be, so it is offered, but in no memory's place.
    (item,) = queue(lore)
    assert (item["content"], item["target"]) == ("We use webpack for builds.", None)
    assert item["warnings"] == ["contradicts_a_newer_memory"]


def test_sleep_goes_by_the_turn_and_not_by_the_approval(lore):
    say(lore, "the batch size is 500 rows.", AUTUMN)
    say(lore, "the batch size is 100 rows.", SPRING)
    _, older = [approve(lore, item) for item in queue(lore)]
    # Neither a new tag nor the expiry of its turn's text makes it newer.
    lore.call("correct_memory", key=older["key"], content=older["content"], tags=["import"])
    lore.execute(update(Event).values(content="", salt=""))
    lore.waited("sleep")

    (item,) = queue(lore)
    assert item["diff"] == "-The batch size is 100 rows.\n+The batch size is 500 rows."
    assert (item["targetSaidAt"][:10], item["saidAt"][:10]) == (SPRING[:10], AUTUMN[:10])


def test_saying_a_thing_again_makes_it_newer(lore):
    say(lore, "the batch size is 100 rows.", SPRING)
    approve(lore, queue(lore)[0])
    say(lore, "the batch size is 100 rows.", AUTUMN)
    say(lore, "the batch size is 500 rows.", SUMMER)
    assert queue(lore) == []


def test_keep_both_is_not_asked_again_by_sleep(lore):
    say(lore, "the batch size is 100 rows.", SPRING)
    approve(lore, queue(lore)[0])
    say(lore, "the batch size is 500 rows.", AUTUMN)
    approve(lore, queue(lore)[0])
    assert lore.waited("sleep")["changes"] == []
    assert lore.rows(select(Memory.status)) == ["active", "active"]


def test_review_prints_both_dates(shared_laptop):
    client = shared_laptop.client()
    scope = {"scopeKey": "dates"}

    def state(rows, at):
        turn = {
            "role": "user",
            "content": f"Remember that the page size is {rows}.",
            "createdAt": at,
        }
        client.call("append_events", **scope, sessionId=at, events=[turn])
        client.call("distill_checkpoint", **scope, sessionId=at)

    state(20, SPRING)
    approve(client, client.call("list_review_queue", **scope)[0])
    state(50, AUTUMN)
    printed = shared_laptop.run("review", "--repo", "dates").stdout
    assert "(-) is from 2024-04-02 09:00 UTC, this (+) from 2024-10-20 09:00 UTC." in printed
