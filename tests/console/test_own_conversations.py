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
