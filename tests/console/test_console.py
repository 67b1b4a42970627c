"""The console in headless Chromium, on an embedded gateway."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.support.machine import Machine
from tests.support.services import eventually

SCRIPT = '<script>document.title="ran"</script><img src=x onerror="document.title=\'ran\'">'
expect.set_options(timeout=30_000)


class Console:
    """One test's own repo, and a browser that is signed in."""

    def __init__(self, machine, page, repo):
        self.machine = machine
        self.page = page
        self.repo = repo
        self.client = machine.client()
        self.url = machine.address()["url"] + "/console"

    def call(self, name, /, **arguments):
        return self.client.call(name, scopeKey=self.repo, **arguments)

    def sign_in(self, *capabilities):
        token = self.machine.address()["token"]
        if capabilities:
            self.token = self.client.call(
                "create_token",
                name="guest",
                capabilities=capabilities,
                scopes=[f"repo:{self.repo}"],
            )
            token = self.token["token"]
        self.page.goto(self.url)
        self.page.get_by_label("Token").fill(token)
        self.press("Sign in")
        return self

    def open(self, name, more=""):
        return self.page.goto(f"{self.url}/{name}?scope=repo:{self.repo}{more}")

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).first.click()

    def propose(self, text):
        self.call(
            "append_events",
            sessionId="s",
            branch="main",
            events=[{"role": "user", "content": text}],
        )
        self.call("distill_checkpoint", sessionId="s")

    def memories(self):
        return {each["content"]: each["trust"] for each in self.call("list_memories")}

    def text(self):
        return self.page.locator("main").inner_text()

    def post(self, name, headers=None, **form):
        return self.page.request.post(
            f"{self.url}/{name}", form=form, headers=headers, max_redirects=0
        ).status

    def csrf(self):
        return self.page.locator("[name=csrf]").first.input_value()


@pytest.fixture
def console(shared_laptop, page, tmp_path):
    return Console(shared_laptop, page, tmp_path.name)


def test_command_signs_in_once_and_empty_pages_say_what_to_do(console, page):
    link = console.machine.run("console", "--no-browser").stdout.strip()
    answer = page.goto(link)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert "ticket" not in page.url
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "unsafe" not in answer.headers["content-security-policy"]
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert cookie["value"] not in console.machine.on_disk().decode(errors="ignore")
    for name in ("review", "memories", "briefing", "timeline", "sleep", "graph"):
        console.open(name)
        assert re.search("teamlore [a-z]+|remember", console.text()), name

    console.press("Sign out")
    assert page.goto(console.url).status == 401
    page.goto(link)
    assert "used or has expired" in console.text()


def test_review_by_mouse_keyboard_and_in_bulk(console, page):
    console.propose(
        "Never commit secrets. Always lock the gate. We chose hay for feed. "
        "Never skip lint. Always pin images."
    )
    console.sign_in().open("review")
    expect(page.locator("blockquote").first).to_contain_text("Never commit secrets.")
    console.press("Approve")
    assert console.memories() == {"Never commit secrets.": "reviewed"}

    expect(page.locator(".proposal").first).to_be_focused()
    page.keyboard.press("e")
    expect(page.locator("textarea").first).to_be_focused()
    page.locator("textarea").first.fill("Lock both gates today.")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(page.locator(".alert")).to_contain_text("true only for now")
    expect(page.locator("textarea")).to_be_focused()
    page.locator("textarea").fill("Lock both gates.\nAlways.")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(page.locator(".proposal").first).to_be_focused()
    page.keyboard.type("jr")
    expect(page.locator("[name=reason]").nth(1)).to_be_focused()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.locator("[data-select-all]").check()
    console.press("Approve selected")

    assert "Nothing waits for review" in console.text()
    assert len(console.memories()) == 4 and "Lock both gates.\nAlways." in console.memories()
    assert len(console.call("list_memory_candidates", status="rejected")) == 1


def test_double_click_decides_one_proposal_and_the_message_is_in_view(console, page):
    for number in range(8):
        console.call("remember", key=f"pen-{number}", content=f"Pen {number} is empty.")
        console.call("flag_memory", key=f"pen-{number}", reason="Old.")
    console.sign_in().open("review")
    approve = page.get_by_role("button", name="Approve", exact=True)
    with page.expect_navigation():
        approve.nth(5).click()
    expect(page.locator(".proposal").nth(5)).to_be_focused()
    expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)

    # The next page came so quickly that the second click lands on it.
    approve.nth(5).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.locator("[data-select-all]").check()
    console.press("Reject selected")
    console.press("Reject 7 proposals")
    assert "7 rejected." in console.text()
    assert list(console.memories().values()).count("reviewed") == 1


def test_operations_refresh_around_what_is_in_use_and_only_while_visible(console, page):
    def start_batch():
        batch_id = console.client.call("create_batch", budgetUsd=1)["id"]
        turn = {"role": "user", "content": "Hello."}
        console.call("append_events", sessionId=batch_id, events=[turn], batchId=batch_id)
        return batch_id

    def refresh():
        with page.expect_request("**/operations*"):
            page.clock.run_for(5_000)

    batch_id = start_batch()
    page.clock.install()
    console.sign_in().open("operations")
    batch = page.locator(f"#batch-{batch_id}")
    amount = page.get_by_label("Dollars to add").first
    amount.fill("7")
    console.client.call("top_up_batch", batchId=batch_id, addUsd=1)
    refresh()
    expect(batch).to_contain_text("of $2.00")
    expect(amount).to_be_focused()

    amount.blur()
    batch.select_text()
    console.client.call("top_up_batch", batchId=batch_id, addUsd=1)
    console.call("set_budgets", usdPerDay=9)
    refresh()
    expect(page.locator("#caps")).to_contain_text("of $9.00")
    assert "of $2.00" in page.evaluate("getSelection().toString()")
    expect(amount).to_have_value("7")

    page.route("**/operations*", lambda route: route.abort())
    refresh()
    expect(page.get_by_text("could not be refreshed")).to_be_visible()

    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true });
        window.fetches = 0;
        window.fetch = async () => window.fetches++;
    }""")
    page.clock.run_for(130_000)
    assert page.evaluate("window.fetches") == 0


def test_search_correct_deactivate_and_undo(console, page):
    for number in range(30):
        console.call("remember", content=f"Filler {number}.", tags=["filler"])
    console.call("remember", key="a/b?c", content="Amounts are cents.")
    console.sign_in().open("memories", "&_block_vars=1")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator(".item")).to_have_count(6)
    page.get_by_role("searchbox").fill("cents")
    console.press("Search")
    page.get_by_role("link", name="Amounts are cents.").click()

    page.get_by_text("Correct", exact=True).click()
    page.locator("textarea").fill("Amounts are mills.")
    console.press("Save")
    page.get_by_text("Deactivate", exact=True).click()
    console.press("Deactivate it")
    assert "Amounts are mills." not in console.memories()
    console.press("Undo the last change")
    assert "Amounts are mills." in console.memories()

    page.get_by_text("Correct", exact=True).click()
    page.locator("textarea").fill("My own words.")
    console.call("remember", key="a/b?c", content="Changed meanwhile.")
    console.press("Save")
    assert "has changed since" in console.text()
    expect(page.locator("textarea")).to_have_value("My own words.")


def test_memory_shows_that_a_later_conversation_changed_its_file(console):
    console.call("remember", key="k", content="See pay.py.", cites={"files": {"pay.py": "a" * 40}})
    edit = {
        "role": "tool",
        "content": "Edited pay.py",
        "metadata": {"fact": {"type": "file", "path": "pay.py"}},
    }
    console.call("append_events", sessionId="s", events=[edit])
    console.call("distill_checkpoint", sessionId="s")
    console.sign_in().open("memory", "&key=k")
    assert "pay.py edited since" in console.text()


def test_stored_text_is_inert_on_every_page_and_in_csv(console, page):
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(console.url) or problems.append(request.url),
    )
    console.sign_in()
    problems.clear()
    for key in ("k", "copy"):
        console.call(
            "remember",
            key=key,
            title=SCRIPT,
            content=f"=1+1 {SCRIPT} Billing uses Redis.\x1b[2J",
            tags=["@x"],
        )
    console.call("flag_memory", key="k", reason=SCRIPT)
    console.propose(f"Fix this: {SCRIPT}")
    console.call("sleep")

    for name, more in (
        ("review", ""),
        ("memories", ""),
        ("memory", "&key=k"),
        ("briefing", ""),
        ("timeline", ""),
        ("session", "&id=s"),
        ("sleep", ""),
    ):
        assert console.open(name, more).status == 200
        assert "<script>document.title" in console.text(), name
        assert (
            page.title().endswith("teamlore"),
            page.locator("main script, main img").count(),
        ) == (True, 0)
    console.open("graph", "&entity=Billing")
    expect(page.locator("svg")).to_contain_text("uses →")
    assert problems == []

    table = page.request.get(f"{console.url}/memories.csv?scope=repo:{console.repo}").text()
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["content"], row["tags"]) == (f"'=1+1 {SCRIPT} Billing uses Redis.", "'@x")


def test_read_only_token_cannot_approve_and_revoking_it_signs_out(console, page):
    console.propose("Never commit secrets.")
    console.client.call("remember", scopeKey="elsewhere", content="Not theirs.")
    console.sign_in("read").open("review")
    (waiting,) = console.call("list_memory_candidates")
    assert "read-only" in console.text() and not page.get_by_role("button", name="Approve").count()
    assert (
        console.post(
            "review", csrf=console.csrf(), action="approve", proposal=f"new:{waiting['id']}"
        )
        == 403
    )
    assert console.memories() == {}
    for name in ("memories", "memories.csv", "briefing"):
        assert page.request.get(f"{console.url}/{name}?scope=repo:elsewhere").status == 403

    console.client.call("revoke_token", tokenId=console.token["id"])
    assert console.open("review").status == 401


def test_form_needs_its_own_token_and_origin(console, page):
    console.call("remember", key="k", content="Stays.")
    console.sign_in()
    where = f"memory?scope=repo:{console.repo}&key=k"
    form = {"action": "deactivate", "seen": "1"}
    assert console.post(where, **form) == console.post(where, csrf="é", **form) == 403
    assert console.post(where, {"Origin": "http://127.0.0.1:1"}, csrf=console.csrf(), **form) == 403
    assert page.request.post(console.url.replace("console", "v1/status")).status == 401
    assert console.memories() == {"Stays.": "asserted"}
    assert console.post(where, csrf=console.csrf(), **form) == 303


def test_failed_job_shows_its_reason_and_is_retried(page, provider, tmp_path):
    machine = Machine(tmp_path / "laptop", **provider.settings).start_embedded_gateway()
    try:
        console = Console(machine, page, "jobs")
        provider.script = lambda _: {"text": "No JSON."}
        console.call("append_events", sessionId="s", events=[{"role": "user", "content": "Hello."}])
        job = console.call("submit_distill_job", sessionId="s", maxAttempts=1)["jobId"]
        eventually(lambda: console.call("get_job", jobId=job)["status"] == "failed")
        error = console.call("get_job", jobId=job)["error"]
        console.sign_in().open("operations")
        assert page.locator(".chart rect").last.get_attribute("height") != "0%"
        page.get_by_role("link", name="1 failed, 0 parked").click()
        expect(page.locator("main")).to_contain_text(error["message"])

        provider.play()
        console.press("Retry")
        eventually(lambda: console.call("get_job", jobId=job)["status"] == "succeeded")
    finally:
        machine.close()
