"""Finding, reading and changing a memory in the console."""

import pytest

from teamlore import NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from tests.console.pages import Pages
from tests.support.harness import AGENT, REPO

MEMBER = Principal("member", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
CITES = {"commit": "c" * 40, "files": {"src/pay.py": "a" * 40, "src/tax.py": "b" * 40}}


@pytest.mark.parametrize(
    ("correction", "files"),
    [
        ("pay.py rounds up.", ["src/pay.py", "src/tax.py"]),
        # The text never named the second file, so a correction says nothing about it.
        ("Payments round up.", ["src/tax.py"]),
    ],
)
def test_correction_keeps_the_files_that_it_does_not_drop(lore, correction, files):
    lore.call("remember", key="k", content="src/pay.py rounds down.", cites=CITES)
    cites = lore.call("correct_memory", key="k", content=correction)["cites"]
    assert cites == {"commit": "c" * 40, "files": {path: CITES["files"][path] for path in files}}


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("deactivate_memory", {}),
        ("remember", {"content": "Use spaces."}),
        ("correct_memory", {"content": "Use spaces."}),
        ("promote_memory", {"content": "Use spaces."}),
    ],
)
def test_rejected_change_that_is_asked_for_again_waits_again(lore, operation, arguments):
    lore.reviewed("k", "Use tabs.")
    first = lore.call(operation, by=AGENT, key="k", **arguments)["proposal"]
    lore.call("reject_memory_candidate", candidateId=first["id"], reason="No.")
    for _ in range(2):
        again = lore.call(operation, by=AGENT, key="k", **arguments)["proposal"]
        assert [item["proposal"]["id"] for item in lore.call("list_review_queue")] == [again["id"]]


def test_rejected_flag_is_not_raised_again(lore):
    lore.reviewed("k", "Use tabs.")
    flag = lore.call("flag_memory", key="k", reason="Old.")
    lore.call("reject_memory_candidate", candidateId=flag["id"], reason="No.")
    assert lore.call("flag_memory", key="k", reason="Old.")["status"] == "rejected"


def test_each_change_says_what_it_did_even_if_it_is_sent_twice(lore):
    lore.call("remember", key="timeout-30", content="The timeout is 30 seconds.")
    page = Pages(lore).open("memory", key="timeout-30")
    assert "Nothing changed" in page.press("Save").text

    def press_twice(label, notice, **typed):
        for _ in range(2):
            answer = page.press(label, **typed)
            assert notice in answer.text
        return answer

    page = press_twice("Save", "Saved as a new version.", content="The timeout is 60 seconds.")
    assert "<h1>The timeout is 60 seconds.</h1>" in page.markup
    page = press_twice("Undo the last change", "The earlier version is restored.")
    page = press_twice("Deactivate it", "The memory is deactivated.", reason="It has no timeout.")
    assert "It has no timeout." in page.text and "A correction makes it active" in page.text
    assert "active again" in page.press("Save and make active").text
    assert lore.call("get_memory", key="timeout-30")["version"] == 5


def test_only_a_reviewer_is_offered_to_undo_a_reviewed_memory(lore):
    lore.reviewed("k", "Use tabs.")
    lore.reviewed("k", "Use spaces.")
    undoing = {"Undo the last change", "Restore"}
    assert undoing <= set(Pages(lore).open("memory", key="k").buttons)
    assert undoing.isdisjoint(Pages(lore, AGENT).open("memory", key="k").buttons)


def test_filters_offer_their_values_and_match_in_any_case(lore):
    lore.call("remember", content="Restart the broker.", category="Runbook", tags=["Ops"])
    lore.call("remember", content="The broker is Redis.")
    pages = Pages(lore)
    for typed in ({"category": "runbook"}, {"tag": "OPS"}, {"category": "RUNBOOK", "q": "broker"}):
        page = pages.open("memories", **typed)
        assert "Restart the broker." in page.text and "Redis" not in page.text
    assert '<option value="Runbook">' in page.markup and '<option value="Ops">' in page.markup


def test_search_of_inactive_memory_keeps_its_form(lore):
    lore.call("remember", content="The broker is Redis.")
    page = Pages(lore).open("memories", q="broker", status="inactive")
    assert 'name="q" value="broker"' in page.markup
    assert "Only active memory is searched." in page.text


def test_repos_token_opens_the_shared_memory_that_its_briefing_holds(lore):
    lore.say("Hello.")
    lore.call("remember", scope="shared", key="tabs", content="An earlier draft.")
    lore.call("promote_memory", scope="shared", key="tabs", content="Use tabs.", reason="A secret.")
    lore.call("remember", scope="shared", key="unreviewed", content="Use spaces.")
    assert "key tabs" in lore.briefing(by=MEMBER)

    page = Pages(lore, MEMBER).open("memory", key="tabs")
    assert "<h1>Use tabs.</h1>" in page.markup and page.buttons == []
    provenance = str(lore.call("get_provenance", by=MEMBER, key="tabs"))
    assert "earlier draft" not in provenance and "A secret." not in provenance
    with pytest.raises(NotFound):
        lore.call("get_provenance", by=MEMBER, key="unreviewed")
    assert "An earlier draft." in Pages(lore).open("memory", key="tabs").text


def test_link_that_is_opened_while_signed_out_opens_after_signing_in(lore):
    lore.call("remember", key="a&b", content="Use tabs.")
    page = Pages(lore, signed_in=False).open("memory", key="a&b")
    page = page.press("Sign in", token="mistyped").press("Sign in", token="t")
    assert "<h1>Use tabs.</h1>" in page.markup


@pytest.mark.parametrize("address", ["//example.invalid", "/consoles", "/console/enter?ticket=x"])
def test_signing_in_leads_only_to_a_page_of_the_console(lore, address):
    http = Pages(lore, signed_in=False).http
    form = {"token": "t", "next": address}
    reply = http.post("/console/enter", data=form, follow_redirects=False)
    assert reply.headers["location"] == "/console"


def test_the_only_version_of_a_memory_is_not_printed_again_in_its_history(lore):
    lore.call("remember", key="cents", content="Money is kept in whole cents.")

    top, _, history = Pages(lore).open("memory", key="cents").text.partition("History and sources")

    assert "whole cents" in top
    assert "Version 1" in history and "whole cents" not in history
