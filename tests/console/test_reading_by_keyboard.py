"""One walk from a question to a cited turn and on to forgetting it, in Chromium."""

from playwright.sync_api import expect

from tests.support.failures import asked, said


def test_a_question_leads_to_its_turn_and_the_conversation_is_forgotten(shared_laptop, page):
    client = shared_laptop.client()
    chatter = [asked(f"Go on with step {number}.") for number in range(40)]
    reply = said("Eight **retries** cover an outage of two hours.\n\n|a|\n|-:|\n|![b](//c/d)|")
    client.call("append_events", scopeKey="walk", sessionId="walked", events=[*chatter, reply])
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(shared_laptop.run("console", "--no-browser").stdout.strip())
    page.goto(f"{page.url}/repo?scope=repo:walk")

    def press_enter_on(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).press("Enter")

    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    page.keyboard.type("/How long an outage do retries cover?")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    press_enter_on("link", "walked#41")

    cited = page.locator("#turn-41")
    expect(cited).to_be_focused()
    expect(cited).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    press_enter_on("link", "Forget…")
    press_enter_on("button", "Forget for good")
    assert client.call("list_events", scopeKey="walk", sessionId="walked") == []
    assert problems == []
