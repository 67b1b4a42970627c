"""Which conversation a briefing resumes from."""

import pytest

from tests.support.turns import assistant, edited, ran, record, section, user

LESSON = "Amounts are stored in cents."
NEWS = assistant("The thumbnails are served from the CDN now, which halves the load time.")


def unfinished(what, path="app.py", **details):
    return [
        user(f"Make the {what} page load faster.", **details),
        edited(path),
        ran("npm test", "failed", **details),
        assistant(f"The {what} page is cached, because its query scans the whole orders table."),
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"branch": "main"},
        {"branch": "brand-new"},
        {"branch": "production", "checkout": {"defaultBranch": "production"}},
    ],
)
def test_default_or_new_branch_gets_lessons_and_a_line_for_each_branch(lore, arguments):
    lore.call("remember", content=LESSON)
    record(lore, *unfinished("cart"), session="a", branch="cart-speed", hours_ago=3)
    record(lore, *unfinished("orders"), session="b", branch="orders-speed")
    text = lore.briefing(**arguments)

    assert LESSON in text
    orders, cart = section(text, "Other recent work").splitlines()
    assert orders.endswith("on branch orders-speed: Make the orders page load faster. (b)")
    assert "cart-speed" in cart
    assert "Next steps" not in text
    assert "npm test" not in text


def test_conversation_that_went_on_to_a_branch_does_not_lead_the_default_one(lore):
    record(lore, user("Make the cart page load faster."), branch="main")
    record(lore, edited("cart.py"), assistant("It is cached."), branch="cart-speed")
    assert "Next steps" not in lore.briefing(branch="main")


def test_work_on_the_default_branch_leads_it_only_while_it_is_fresh(lore):
    record(lore, *unfinished("cart"), session="a", branch="main", hours_ago=24 * 30)
    assert "Fix `npm test`" in lore.briefing(branch="main")

    record(lore, *unfinished("orders"), session="b", branch="orders-speed")
    assert "Fix `npm test`" not in lore.briefing(branch="main")


def test_conversations_on_the_default_branch_are_separate_work(lore):
    record(lore, *unfinished("cart"), session="a", branch="main", hours_ago=3)
    record(lore, *unfinished("orders"), session="b", branch="main")
    text = lore.briefing(branch="main")
    assert "Objective: Make the orders page" in text
    assert text.count("cart") == 1


@pytest.mark.parametrize("branch", ["main", "speed"])
def test_package_of_the_asker_leads_and_is_named(lore, branch):
    for name, hours_ago in (("web", 3), ("api", 1)):
        turns = unfinished(name, f"packages/{name}/app.ts", package=f"packages/{name}")
        record(lore, *turns, session=name, branch=branch, hours_ago=hours_ago)
    text = lore.briefing(branch=branch, checkout={"package": "packages/web"})

    assert f"on branch {branch}, in packages/web." in text
    assert "Objective: Make the web page" in text
    assert section(text, "Next steps").startswith("- Fix `cd packages/web && npm test`")


def test_compacted_conversation_gets_its_own_state_first(lore):
    record(lore, *unfinished("cart"), session="mine", branch="speed", hours_ago=3)
    record(lore, user("Look at the images."), NEWS, session="theirs", branch="speed")
    text = lore.briefing(branch="speed", sessionId="mine")

    assert "turn n of session mine." in text
    assert text.index("The cart page is cached") < text.index("## Later in this work")


def test_resumed_conversation_is_not_told_what_it_has(lore):
    told = lore.call("remember", content=LESSON)
    lore.call("remember", content="Refunds need two approvals.")
    record(lore, *unfinished("cart"), session="mine", branch="speed", hours_ago=3)
    record(lore, user("Look at the images."), NEWS, session="theirs", branch="speed")
    text = lore.briefing(branch="speed", sessionId="mine", resumed={"memoryIds": [told["id"]]})

    assert "Fix `npm test`" in text
    assert "served from the CDN" in text
    assert "two approvals" in text
    assert "The cart page is cached" not in text
    assert LESSON not in text
