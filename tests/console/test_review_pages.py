"""Deciding proposals in the review inbox."""

import pytest

from teamlore import NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.common.facts import TOOL_QUESTION, Answered
from teamlore.memories.claims import compare
from tests.console.pages import Pages
from tests.support.failures import asked, work
from tests.support.harness import AGENT

COLLEAGUE = Principal("colleague", EVERY_CAPABILITY)
RULES = ["Never commit secrets.", "Always lock the gate.", "Always pin images."]
TIMEOUTS = ("the request timeout is 30 seconds", "the request timeout is 60 seconds")
RESETS = ("quotas reset every Monday", "quotas reset every Friday")


def texts(lore):
    return sorted(memory["content"] for memory in lore.call("list_memories"))


def two_rivals(lore, facts):
    return [
        lore.candidate(f"Remember that {fact}.", session=f"s{number}")
        for number, fact in enumerate(facts)
    ]


@pytest.mark.parametrize("facts", [TIMEOUTS, RESETS])
def test_candidate_becomes_a_change_once_its_rival_is_approved(lore, facts):
    earlier, later = two_rivals(lore, facts)
    old = lore.call("promote_memory_candidate", candidateId=earlier["id"])["content"]
    new = later["candidate"]["content"]

    page = Pages(lore).open("review")
    assert f"<del>{old}</del>" in page.markup and f"<ins>{new}</ins>" in page.markup
    assert "Keep both" in page.buttons
    assert "Approved." in page.press("Replace").text
    assert texts(lore) == [new]


def test_earlier_statement_warns_before_it_replaces_a_later_one(lore):
    _, later = two_rivals(lore, TIMEOUTS)
    lore.call("promote_memory_candidate", candidateId=later["id"])

    page = Pages(lore).open("review")
    assert "contradicts a memory that was said later" in page.text
    assert "Replace anyway" in page.buttons
    page.press("Keep both")
    assert len(texts(lore)) == 2


def test_approving_two_rivals_in_bulk_stops_at_the_second(lore):
    two_rivals(lore, TIMEOUTS)
    page = Pages(lore).open("review")
    page = page.press("Approve selected", proposal=page.checkboxes)
    assert "1 approved, and 1 not" in page.text and "<del>" in page.markup
    assert len(texts(lore)) == 1


def test_candidate_without_a_rival_is_no_change_to_apply(lore):
    with pytest.raises(NotFound):
        lore.call("apply_memory_update_candidate", candidateId=lore.candidate(RULES[0])["id"])


@pytest.mark.parametrize(
    ("old", "new", "is_a_change"),
    [
        ("Backups run daily.", "Backups run weekly.", True),
        ("The fiscal year starts in April.", "The fiscal year starts in July.", True),
        ("Never deploy on Friday.", "Never deploy on Sunday.", False),
        ("Backups run daily.", "Reports run weekly.", False),
    ],
)
def test_another_time_for_the_same_thing_is_a_change(old, new, is_a_change):
    assert (compare(old, new).kind == "supersedes") == is_a_change


def test_warning_names_the_memory_that_it_is_about(lore):
    lore.candidate(RULES[0])
    lore.call("remember", key="secrets", content=RULES[0])
    page = Pages(lore).open("review")
    assert f"A memory has this text already. The nearest memory: {RULES[0]}" in page.text


@pytest.mark.parametrize(
    ("edit", "warning"),
    [("Lock the gate today.", "true only for now"), ("Lock it, see PR #412.", "a single event")],
)
def test_edit_with_a_warning_is_kept_and_can_be_confirmed(lore, edit, warning):
    lore.candidate(RULES[1])
    page = Pages(lore).open("review").press("Approve this text", content=edit)
    assert warning in page.text and "allowWarnings" not in page.text
    assert texts(lore) == []

    assert "Approved." in page.press("Approve this text anyway").text
    assert texts(lore) == [edit]


def test_bulk_approval_counts_what_it_did_and_shows_the_rest(lore):
    lore.distill(" ".join(RULES))
    doubtful = "Never reuse the token of ops@acme.example."
    lore.call("promote_memory", key="token", content="Rotate tokens.")
    lore.call("correct_memory", by=AGENT, key="token", content=doubtful)

    page = Pages(lore).open("review")
    page = page.press("Approve selected", proposal=page.checkboxes)
    assert "3 approved, and 1 not" in page.text and doubtful in page.text
    assert texts(lore) == sorted([*RULES, "Rotate tokens."])
    page.press("Approve anyway")
    assert doubtful in texts(lore)


def test_bulk_rejection_asks_first(lore):
    lore.distill(" ".join(RULES))
    page = Pages(lore).open("review")
    question = page.press("Reject selected", proposal=page.checkboxes)
    assert all(rule in question.text for rule in RULES)
    assert lore.call("list_memory_candidates", status="rejected") == []

    assert "3 rejected." in question.press("Reject 3 proposals", reason="Noise.").text
    rejected = lore.call("list_memory_candidates", status="rejected")
    assert [each["reviewMetadata"]["reason"] for each in rejected] == ["Noise."] * 3


def test_form_that_is_sent_twice_is_done_and_its_opposite_is_refused(lore):
    lore.candidate(RULES[0])
    page = Pages(lore).open("review")
    colleagues_page = Pages(lore, COLLEAGUE).open("review")
    for _ in range(2):
        assert "Approved." in page.press("Approve").text
    assert "already approved by reviewer" in page.press("Reject for good").text

    late = colleagues_page.press("Approve this text", content="My own words.")
    assert "already approved by reviewer" in late.text
    assert "Your text was not saved My own words." in late.text


def test_emptied_last_page_gives_way_to_the_first(lore):
    for number in range(23):
        lore.call("remember", key=f"pen-{number}", content=f"Pen {number} is empty.")
        lore.call("flag_memory", key=f"pen-{number}", reason="Old.")
    second = Pages(lore).open("review").follow("Next page")
    page = second.press("Approve selected", proposal=second.checkboxes)
    assert "3 approved." in page.text
    assert len(page.checkboxes) == 20


def test_an_answer_in_a_dialog_is_the_persons_and_not_the_agents(lore):
    rule = "no. please don't use floats for money amounts, we keep them in integer cents"
    refusal = Answered(question=TOOL_QUESTION, answer=rule)
    answer = {"role": "tool", "content": str(refusal), "metadata": {"fact": refusal.as_json()}}
    work(lore, "s1", asked("Show the tax on each invoice line."), answer)
    pages = Pages(lore)

    review = pages.open("review")
    assert "integer cents reviewer, just now" in review.text
    review.press("Approve")
    assert "from reviewer, just now" in pages.open("lessons").text


def test_quote_holds_a_rule_at_the_end_of_a_long_prompt(lore):
    request = "Please look into why the nightly export of invoices is slow and report back. " * 12
    lore.distill(f"{request}\n\nRemember that invoices are stored in cents.")
    pages = Pages(lore)
    page = pages.open("review")
    assert "invoices are stored in cents.</blockquote>" in page.markup

    page.press("Approve")
    (memory,) = lore.call("list_memories")
    page = pages.open("memory", key=memory["key"])
    assert "invoices are stored in cents.</blockquote>" in page.markup
