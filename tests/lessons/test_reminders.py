import pytest

from teamlore.briefing.prompts import Intent, read_prompt
from teamlore.search.local_embedder import LocalEmbedder
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import AGENT
from tests.support.learned import learn

MONEY = "Keep amounts of money in whole cents, because floats lose pennies when they are summed."
IMAGES = "Thumbnails are resized by the worker, and never inside a web request."
COMMITS = "Run the tests before you commit, and push only to your own branch."
# It shares no word with the lesson that it needs.
PRICES = "Store the total price of each invoice in dollars."


def said(lore, prompt, **arguments):
    text = lore.call("get_reminders", query=prompt, **arguments)["text"]
    return [line[2:].rpartition(" (")[0] for line in text.splitlines() if line.startswith("- ")]


def remember(lore, *texts):
    return [lore.call("remember", by=AGENT, content=text)["id"] for text in texts]


@pytest.mark.parametrize(
    ("prompt", "intent"),
    [
        ("", Intent.NO_SUBJECT),
        ("👍", Intent.NO_SUBJECT),
        ("Sure, go ahead with the second one", Intent.NO_SUBJECT),
        ("Run the tests, commit and push.", Intent.NO_SUBJECT),
        ("bump the timeout", Intent.REMARK),
        ("Yes, and keep the invoice total in the ledger table", Intent.REMARK),
        ("What does the ledger table hold for refunded invoices?", Intent.REMARK),
        ("Can you add refunds to the monthly invoice export?", Intent.TASK),
        ("請求書の合計金額を保存してください", Intent.TASK),
    ],
)
def test_intent_of_a_prompt(prompt, intent):
    assert read_prompt(prompt).intent is intent


def test_task_gets_its_lesson_by_meaning_before_and_after_it_is_embedded(open_lore):
    lore = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    remember(lore, IMAGES, COMMITS, MONEY)
    assert said(lore, PRICES) == [MONEY]

    remember(lore, *(f"The office plant number {number} is a fern." for number in range(6)))
    lore.drain()
    assert said(lore, PRICES) == [MONEY]
    assert said(lore, "Run the tests, commit and push.") == []
    assert said(lore, "Compose a sonnet about sailing around Iceland.") == []


def test_words_are_enough_with_no_vectors_or_a_model_that_fails(open_lore):
    remember(open_lore(), IMAGES, COMMITS, MONEY)
    for model in ("none", "no/such-model"):
        lore = open_lore(embedding_model=model)
        assert said(lore, "Resize the thumbnails of uploaded avatars.") == [IMAGES]
        assert said(lore, "Send a reminder to the worker's manager.") == []


def test_at_most_three_are_said_and_no_others_take_their_place(lore):
    sizes = ("tiny", "small", "medium", "large", "huge")
    remember(lore, *(f"Resize {size} avatar thumbnails lazily." for size in sizes))
    prompt = "Resize the avatar thumbnails lazily on upload."
    ids = lore.call("get_reminders", query=prompt)["memoryIds"]
    assert len(ids) == 3
    assert said(lore, prompt, excludeIds=ids) == []


def test_one_text_under_two_keys_is_said_once(lore):
    for key in ("a", "b"):
        lore.call("remember", key=key, content=IMAGES)
    assert said(lore, "Resize the thumbnails of uploaded avatars.") == [IMAGES]


def test_learned_lesson_names_its_trust_and_its_turn(lore):
    lore.say("Hello.", "Hi.")
    key = learn(lore, IMAGES)
    prompt = "Resize the thumbnails of uploaded avatars."

    def check(labels):
        line = f"- {IMAGES} ({labels}, key {key})"
        assert line in lore.call("get_reminders", query=prompt)["text"]
        assert line in lore.briefing()

    check("derived, unreviewed, from ana, 2026-03-04, s1 #3")
    lore.call("approve_memory", key=key)
    check("reviewed, from ana, 2026-03-04, s1 #3")

    lore.call("correct_memory", key=key, content="Thumbnails are resized in the browser.")
    assert f"browser. (reviewed, by reviewer, key {key})" in lore.briefing()


def test_repo_can_ask_for_reviewed_memory_only(lore):
    learn(lore, IMAGES)
    remember(lore, *(f"Resize avatar thumbnails to {width} pixels." for width in (32, 64, 96)))
    reviewed = "Thumbnails are resized to WebP, which has better pixels."
    lore.reviewed("webp", reviewed)
    prompt = "Resize the thumbnails of avatars to 32, 64 or 96 pixels."
    assert reviewed not in said(lore, prompt)

    lore.call("set_reviewed_only", reviewedOnly=True)
    assert said(lore, prompt) == [reviewed]
    for briefing in (lore.briefing(), lore.briefing(query="thumbnails")):
        memory_section = briefing.partition("## Memory\n")[2]
        assert memory_section == f"- {reviewed} (reviewed, by reviewer, key webp)"

    lore.call("set_reviewed_only", reviewedOnly=False)
    assert len(said(lore, prompt)) == 3


def test_model_is_loaded_ahead_only_once_a_memory_has_a_vector(open_lore, monkeypatch):
    lore = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    fresh = LocalEmbedder(DEFAULT_EMBEDDING_MODEL)
    monkeypatch.setattr("teamlore.search.semantic.shared_embedder", lambda _: fresh)
    lore.backend.searcher.semantic.warm_up()
    assert fresh._loading is None

    remember(lore, MONEY)
    lore.drain()
    lore.backend.searcher.semantic.warm_up()
    assert fresh._loading.exception() is None
