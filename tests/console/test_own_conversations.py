"""A person sees, shares and forgets their own conversations."""

from teamlore.access.principal import Capability, Principal
from tests.console.pages import Pages
from tests.support.harness import REPO

WRITER = frozenset({Capability.READ, Capability.WRITE})
ANA = Principal("ana", WRITER)
BEN = Principal("ben", WRITER)


def test_a_private_conversation_is_shared_only_after_a_confirmation(lore):
    lore.say("Try the odd idea.", "It works.", by=ANA, scope="private", scopeKey=REPO)
    lore.call("submit_distill_job", by=ANA, sessionId="s1")
    lore.drain()
    ana, ben = Pages(lore, ANA), Pages(lore, BEN)
    assert "Try the odd idea." in ana.front().text
    assert "Checkpoints" in ana.open("session", id="s1").text
    assert REPO not in ben.front().text

    confirmation = ana.open("repos").follow(REPO).follow("Share…")
    assert "You cannot make it private again." in confirmation.text
    assert ben.open("session", id="s1").status == 404

    assert "The team can now read" in confirmation.press("Share with the team").text
    assert "The team can now read" in confirmation.press("Share with the team").text
    assert "It works." in ben.open("session", id="s1").text
    assert "no private conversation" in ana.open("yours", only="private").text


def test_only_whoever_began_a_conversation_forgets_it(lore):
    lore.say("Add a cache.", "Done.", by=ANA)
    lore.say("Thanks.", by=BEN)
    ana, ben = Pages(lore, ANA), Pages(lore, BEN)
    assert "No conversation here was begun by ben" in ben.open("yours").text
    assert "Forget" not in ben.open("session", id="s1").text
    assert ben.open("forget", id="s1").status == 403

    confirmation = ana.open("yours").follow("Forget…")
    assert "This erases 3 turns" in confirmation.text
    assert len(lore.call("list_events", sessionId="s1")) == 3

    assert "is forgotten" in confirmation.press("Forget for good").text
    assert "is forgotten" in confirmation.press("Forget for good").text
    assert lore.call("list_events", sessionId="s1") == []
    assert ana.open("session", id="s1").status == 404


def test_a_private_memory_is_marked_wherever_it_is_found_and_opens(lore):
    content = "Exports go to Zanzibar."
    lore.call("remember", by=ANA, scope="private", scopeKey=REPO, key="exports", content=content)
    ana = Pages(lore, ANA)

    found = ana.open("memories", q="zanzibar")
    assert f"{content} private asserted" in found.text
    assert "private asserted active" in found.follow(content).text
    answer = ana.open("ask", q="Where do exports go?")
    assert f"(asserted, private: not for the team) {content}" in answer.text
    assert content not in Pages(lore, BEN).open("memories", q="zanzibar").text


def test_a_private_proposal_says_that_approving_does_not_share_it(lore):
    rule = "Remember that invoices are stored in cents."
    lore.say(rule, "Noted.", by=ANA, scope="private", scopeKey=REPO)
    lore.call("submit_distill_job", by=ANA, sessionId="s1")
    lore.drain()

    inbox = Pages(lore, ANA).open("review", scope="")

    assert "private Approving this does not share it with the team." in inbox.text
    assert "This is your own part of the repo." in inbox.follow("turn 1").text
    assert "Nothing waits" in Pages(lore, BEN).open("review", scope="").text
