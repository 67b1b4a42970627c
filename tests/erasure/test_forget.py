import pytest

from teamlore import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore.common.early_turns import early_id
from tests.erasure import planting
from tests.erasure.planting import AUTHOR, SESSION, TEAMMATE, WORD, holds, upload
from tests.support.harness import REPO, REVIEWER

ELSEWHERE = "github.com/acme/web"


def forget(lore, session=SESSION, by=AUTHOR, **arguments):
    return lore.call("forget_session", by=by, sessionId=session, **arguments)


def test_forgotten_word_is_nowhere_and_reaches_no_model(open_lore, provider, tmp_path):
    lore = planting.open_with_model(open_lore, provider)
    reviewed_key = planting.spread(lore)
    vectors = planting.vectors_of(lore)
    assert vectors
    before = lore.dump()

    preview = forget(lore, dryRun=True)
    assert lore.dump() == before
    assert preview["erasedReviewedKeys"] == [reviewed_key]
    assert WORD in preview["title"]
    assert forget(lore) == preview | {"dryRun": False, "title": None}

    provider.requests.clear()
    upload(lore)
    lore.say("Always sign the tags.", session="later")
    planting.assert_gone_after_more_work(lore, provider, tmp_path, vectors)
    assert lore.chains_verify()
    assert lore.call("search", query="lock the gate")
    assert ("author", "forget_session", SESSION) in planting.audited(lore)


def test_only_whoever_began_it_or_an_operator_forgets(lore):
    upload(lore)
    lore.say("Mine now.", session=SESSION, by=TEAMMATE)
    before = lore.dump()
    with pytest.raises(Forbidden, match="Only author, who began it"):
        forget(lore, by=TEAMMATE)
    with pytest.raises(Forbidden, match="Only author, who began it"):
        forget(lore, by=TEAMMATE, unsentTurns={})
    with pytest.raises(Forbidden, match="agent"):
        forget(lore, by=AUTHOR.as_agent())
    assert lore.dump() == before

    assert forget(lore, dryRun=True)["events"] == 8
    assert forget(lore, by=REVIEWER)["author"] == "author"
    assert upload(lore, scopeKey=ELSEWHERE)["added"] == 0


def test_forgetting_a_namesake_neither_erases_nor_blocks_the_conversation(lore):
    forget(lore, by=TEAMMATE, unsentTurns={"turn-1": "2026-01-01T00:00:00Z"})
    assert upload(lore)["added"] == 7


def go_on_privately(lore, by):
    lore.say(f"{by.name} alone.", session=SESSION, by=by, scope="private", scopeKey=REPO)


def test_teammate_who_went_on_privately_forgets_only_that(lore):
    upload(lore)
    go_on_privately(lore, TEAMMATE)
    assert forget(lore, by=TEAMMATE)["author"] == "teammate"
    assert not holds(lore, "teammate alone.")
    assert len(lore.call("list_events", by=AUTHOR, sessionId=SESSION)) == 7


@pytest.mark.parametrize("operation", ["forget_session", "purge_session"])
def test_copies_in_private_scopes_go_uncounted(lore, operation):
    upload(lore)
    alone = lore.call(operation, sessionId=SESSION, dryRun=True)
    for person in (AUTHOR, TEAMMATE):
        go_on_privately(lore, person)
    done = lore.call(operation, sessionId=SESSION)
    assert (done["sessions"], done["events"]) == (alone["sessions"], alone["events"]) == (1, 7)
    assert not holds(lore)


@pytest.mark.parametrize("reference", ["7b0e5c1a", "7b0e", "[7b0e5c1a#2]", "session 7b0e5c1a"])
def test_any_reference_that_show_takes_names_it_even_twice(lore, reference):
    upload(lore)
    assert forget(lore, reference)["events"] == 7
    again = forget(lore, reference)
    assert (again["sessionId"], again["events"]) == (SESSION, 0)


def test_what_is_no_conversation_is_refused(lore):
    lore.call("remember", key="rule", content="Deploys go out on Tuesdays.")
    lore.call("record_event", by=AUTHOR, summary="The gate broke.")
    with pytest.raises(InvalidRequest, match="That is a memory"):
        forget(lore, "rule")
    with pytest.raises(InvalidRequest, match="feed"):
        forget(lore, "E1")
    with pytest.raises(NotFound):
        forget(lore, "claude_code:mistyped")


def test_its_private_rest_and_its_part_in_another_repo_go_too(lore):
    upload(lore)
    lore.say(f"Privately {WORD}.", session=SESSION, by=AUTHOR, scope="private", scopeKey=REPO)
    lore.say(f"Moved on with {WORD}.", session=SESSION, by=AUTHOR, scopeKey=ELSEWHERE)
    forgotten = forget(lore)
    assert (forgotten["sessions"], forgotten["scopeKeys"]) == (3, [REPO, ELSEWHERE])
    assert not holds(lore)


def test_plain_id_in_another_repo_is_another_conversation(lore):
    lore.say("Here.", by=AUTHOR)
    lore.say("There.", by=AUTHOR, scopeKey=ELSEWHERE)
    assert forget(lore, "s1")["scopeKeys"] == [REPO]
    assert lore.say("Still there.", by=AUTHOR, scopeKey=ELSEWHERE)["added"] == 1


def test_no_upload_brings_it_back(lore):
    upload(lore)
    forget(lore)

    for place in ({}, {"scopeKey": ELSEWHERE}, {"scope": "private", "scopeKey": ELSEWHERE}):
        assert upload(lore, **place)["added"] == 0
        assert upload(lore, "claude_code:resumed", **place)["added"] == 0
        assert upload(lore, "codex:fork", forkOf=[SESSION], **place)["added"] == 0
    assert upload(lore, by=TEAMMATE)["added"] == 0
    healed = {"events": planting.turns_with(WORD), "before": {"turn-1": "turn-2"}}
    assert lore.call("correct_events", by=AUTHOR, sessionId=SESSION, **healed)["added"] == 0
    lines = {"salt": "0" * 16, "edits": [{"id": "turn-3", "hunks": [{"added": [1]}]}]}
    lore.call("record_lines", by=AUTHOR, sessionId=SESSION, **lines)
    with pytest.raises(Conflict, match="purged"):
        lore.call(
            "append_raw", by=AUTHOR, scopeKey="third", sessionId=SESSION, role="user", content=WORD
        )
    assert not holds(lore)
    assert lore.row_counts()["line_edits"] == 0


def test_fork_keeps_its_own_turns_and_none_that_were_forgotten(lore):
    def turn(turn_id, content, minute):
        at = f"2026-01-01T09:{minute:02}:00Z"
        return {"id": turn_id, "role": "user", "content": content, "createdAt": at}

    def send(session, *events):
        lore.call("append_events", by=AUTHOR, sessionId=session, events=list(events))

    send(SESSION, turn(early_id("user", "Yes."), "Yes.", 0))
    forget(lore, unsentTurns={"unsent": "2026-01-01T09:01:00Z"})
    send(SESSION, turn("afterwards", WORD, 2))

    copies = [turn("real", "Yes.", 0), turn("unsent", WORD, 1), turn("afterwards", WORD, 2)]
    send("claude_code:fork", *copies, turn("own", "Yes.", 3))
    assert [event["id"] for event in lore.call("list_events", sessionId="claude_code:fork")] == [
        "own"
    ]


def test_forgetting_a_fork_leaves_its_parent_and_names_it(lore):
    upload(lore, "claude_code:parent")
    upload(lore, scopeKey=ELSEWHERE)
    (warning,) = forget(lore, scopeKey=ELSEWHERE)["warnings"]
    assert "claude_code:parent" in warning
    assert upload(lore, "claude_code:parent", scopeKey="third")["added"] == 7


def test_reviewed_memory_goes_back_to_what_it_said_before(lore):
    lore.reviewed("python", "Always use Python 3.11 here.")
    candidate = lore.candidate("Always use Python 3.12 here.", by=AUTHOR)
    lore.call("apply_memory_update_candidate", candidateId=candidate["id"])
    backup = planting.exported(lore)

    forgotten = forget(lore, "s1")

    assert forgotten["erasedReviewedKeys"] == forgotten["flaggedMemoryKeys"] == ["python"]
    assert lore.call("get_memory", key="python")["content"] == "Always use Python 3.11 here."
    planting.load(lore, backup)
    assert "Python 3.12" not in lore.dump()
