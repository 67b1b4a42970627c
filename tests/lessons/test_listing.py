import pytest

from teamlore.errors import Conflict, Forbidden
from teamlore_cli.paging import every
from tests.support.harness import AGENT
from tests.support.learned import SAID_AT, learn, log_use


def keys(lore, **arguments):
    return [lesson["key"] for lesson in lore.call("list_lessons", **arguments)["lessons"]]


def test_list_and_briefing_put_the_most_useful_first(lore):
    best_first = [
        lore.reviewed("dates", "Dates are stored in UTC.")["key"],
        lore.call("remember", key="ports", content="The proxy listens on 8443.")["key"],
        learn(lore, "Redis drops keys under pressure.", sessions="abc", confidence=0.8),
        learn(lore, "The linter skips generated code.", confidence=0.95),
        used := learn(lore, "Docker caches the wheel layer."),
        learn(lore, "Safari blocks third-party cookies."),
    ]
    briefed = learn(lore, "Stripe retries webhooks for days.", confidence=0.85)
    log_use(lore, used, "task")
    for _ in range(3):
        log_use(lore, best_first[-1], "start")

    assert keys(lore) == [*best_first, briefed]
    briefing = lore.briefing()
    assert sorted(best_first, key=lambda key: briefing.index(f"key {key})")) == best_first
    assert keys(lore, limit=1) == keys(lore, trust="reviewed") == ["dates"]


def test_list_counts_conversations_uses_and_what_waits(lore):
    key = learn(lore, "Redis drops keys under pressure.", sessions="ab")
    learn(lore, "Safari blocks third-party cookies.", in_use=False)
    log_use(lore, key, "start")
    lore.call("set_task", objective="Not a lesson.")
    lore.call("set_reviewed_only", reviewedOnly=True)

    listed = lore.call("list_lessons")
    (lesson,) = listed.pop("lessons")
    assert listed == {"total": 1, "waiting": 1, "reviewedOnly": True}
    assert (lesson["kind"], lesson["trust"], lesson["inUse"]) == ("pitfall", "derived", False)
    assert (lesson["conversations"], lesson["uses"]) == (2, 1)
    assert lesson["source"].pop("at").startswith(SAID_AT.removesuffix("Z"))
    assert lesson["source"] == {"speaker": "ana", "sessionId": "a", "seq": 1}


def test_only_a_reviewer_approves_or_sets_reviewed_only(lore):
    key = learn(lore, "Redis drops keys under pressure.")
    with pytest.raises(Forbidden):
        lore.call("approve_memory", by=AGENT, key=key)
    with pytest.raises(Forbidden):
        lore.call("set_reviewed_only", by=AGENT, reviewedOnly=True)

    for _ in range(2):
        approved = lore.call("approve_memory", key=key)
        assert (approved["trust"], approved["version"]) == ("reviewed", 2)


def test_approval_does_not_bring_back_a_rejected_lesson(lore):
    key = learn(lore, "Redis drops keys under pressure.")
    lore.call("deactivate_memory", key=key)
    with pytest.raises(Conflict):
        lore.call("approve_memory", key=key)
    assert keys(lore) == []


def test_inbox_is_best_first_on_every_page(lore):
    def propose(text, **options):
        return learn(lore, text, in_use=False, **options)

    doubtful = propose("Redis drops keys.", confidence=0.4, sessions="abc")
    older = propose("Safari blocks cookies.", confidence=0.7)
    newer = propose("Docker caches layers.", confidence=0.7)
    repeated = propose("Stripe retries webhooks.", confidence=0.7, sessions="ab")
    sure = propose("The linter skips generated code.", confidence=0.9)

    class Caller:
        def call(self, operation, arguments, **more):
            return lore.call(operation, **arguments, **more)

    for limit in (1, 2, 100):
        queue = every(Caller(), "list_review_queue", limit=limit)
        proposed = [item["proposal"]["candidate"]["key"] for item in queue]
        assert proposed == [sure, repeated, older, newer, doubtful]
    newest_first = [item["candidate"]["key"] for item in lore.call("list_memory_candidates")]
    assert newest_first == [sure, repeated, newer, older, doubtful]


def test_inbox_quotes_a_long_turn_from_where_it_states_the_lesson(lore):
    padding = "I read some more files.\n" * 200
    stated = "It turns out that Safari blocks our cookies.\n"
    learn(lore, "Safari blocks cookies.", said=padding + stated + padding, in_use=False)
    (turn,) = lore.call("list_review_queue")[0]["evidence"]
    assert turn["content"].startswith(f"[…] {stated}")
