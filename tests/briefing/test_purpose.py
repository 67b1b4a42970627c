"""What a briefing says that the work is for."""

import pytest

from teamlore.checkpoints.purpose import topic_of
from teamlore.common.facts import PLAN_QUESTION, Answered, PullRequestOpened
from tests.support.turns import assistant, committed, edited, record, section, tool, user

PLAN = (
    "# Plan: Retry failed webhooks\n\n## Context\n\nA delivery is lost when the receiver is down."
    "\n\n## Files Modified\n\n## Steps\n\n1. Store each delivery in an outbox table before sending"
)
ACCEPTED = Answered(question=f"{PLAN_QUESTION} {PLAN.replace('#', '')}", answer="yes")


def purpose(lore, **arguments):
    return section(lore.briefing(**arguments), "Purpose")


def test_purpose_is_neither_the_opening_chore_nor_the_last_request(lore):
    record(
        lore,
        user("can we rebase onto the release branch first?"),
        assistant("Rebased."),
        user("Invoices round each line, so totals drift. Round only the total."),
        edited("invoice.py"),
        assistant("Only the total is rounded now."),
        user("also mention it in the changelog"),
        edited("CHANGELOG.md"),
        assistant("Mentioned."),
    )
    assert purpose(lore) == (
        "- Objective: Invoices round each line, so totals drift. Round only the total. [#3]"
    )


def test_plan_that_was_carried_into_a_new_conversation_is_one_piece_of_work(lore):
    record(
        lore,
        user("Webhooks get lost. Plan a fix, and do not add another queue service."),
        assistant(PLAN, proposal=True),
        session="planning",
        branch="main",
        hours_ago=2,
    )
    record(
        lore,
        tool(ACCEPTED),
        user(f"Implement the following plan:\n\n{PLAN}"),
        edited("outbox.py"),
        assistant("The outbox is in place."),
        session="building",
        branch="retry-webhooks",
    )
    text = lore.briefing(branch="retry-webhooks")

    assert section(text, "Purpose") == (
        "- By its name, the branch is for: retry webhooks\n"
        "- Accepted plan: Retry failed webhooks. A delivery is lost when the receiver is down. [#2]"
    )
    assert "do not add another queue service" in text
    assert text.count("outbox table") == 1
    for boilerplate in ("Implement the following", "Files Modified", "Context", "approved?"):
        assert boilerplate not in text
    assert "planning" not in lore.briefing(branch="main")


def test_purpose_comes_from_an_earlier_conversation_of_the_branch(lore):
    record(
        lore,
        user("Export invoices as CSV, with one row for each line item."),
        edited("export.py"),
        assistant("It exports."),
        session="first",
        branch="ann/invoices-csv",
        hours_ago=5,
    )
    record(
        lore,
        user("address the review comments on the PR"),
        edited("export.py"),
        assistant("All three are addressed."),
        session="second",
        branch="ann/invoices-csv",
    )
    assert purpose(lore, branch="ann/invoices-csv") == (
        "- By its name, the branch is for: invoices csv\n"
        "- Asked for: Export invoices as CSV, with one row for each line item. [first #1]"
    )


def test_name_of_the_branch_stands_in_for_a_goal_that_was_not_captured(lore):
    branch = "ann/pay-12-refund-partial-orders"
    record(lore, user("yes, fix the lint errors too"), edited("a.py"), branch=branch)
    assert purpose(lore, branch=branch) == "- By its name, the branch is for: refund partial orders"


def test_review_gives_the_purpose_and_its_side_request_does_not(lore):
    description = "This PR adds refunds for a part of an order, which need a new ledger entry."
    record(
        lore,
        user("Consider removing the unused refund helper in this branch."),
        assistant(f"## Overview\n\n{description}"),
        branch="partial-refunds",
    )
    assert purpose(lore, branch="partial-refunds") == (
        f"- By its name, the branch is for: partial refunds\n- Agent: {description} [#2]"
    )


def test_long_request_is_cut_between_sentences_and_keeps_what_it_asks(lore):
    background = " ".join(f"Shop {number} sees totals that are a cent off." for number in range(20))
    record(lore, user(f"{background} Can you round only the total? It is urgent."), edited("a.py"))
    assert "a cent off. … Can you round only the total?" in purpose(lore)


def test_work_on_an_earlier_branch_is_not_this_branchs(lore):
    opened = PullRequestOpened(url="https://example.com/acme/api/pull/7", title="Cache prices")
    record(
        lore,
        user("Cache the price list for a minute, since it is slow."),
        edited("prices.py"),
        committed("Cache prices"),
        tool(opened),
        assistant("Done."),
        branch="one",
    )
    record(
        lore,
        user("Now make the login page remember the last account."),
        edited("login.py"),
        assistant("It does."),
        branch="two",
    )
    assert "Pull request: Cache prices https://example.com" in purpose(lore, branch="one")
    text = lore.briefing(branch="two")
    assert "Objective: Now make the login page" in text
    assert "Cache prices" not in text
    assert "User, on another branch: Cache the price list" in text
    assert "prices.py" not in text


@pytest.mark.parametrize(
    ("branch", "topic"),
    [
        ("feature/dark_mode", "dark mode"),
        ("20260301-faster-search", "faster search"),
        ("bot/tidy-the-docs-Xk7pQ", "tidy the docs"),
        ("ann/PAY-1204", ""),
        ("temp", ""),
        (None, ""),
    ],
)
def test_topic_of_a_branch(branch, topic):
    assert topic_of(branch) == topic
