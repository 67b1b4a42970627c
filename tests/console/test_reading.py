"""The pages on which a team reads its lessons and conversations."""

import pytest

from teamlore.common import facts
from teamlore_gateway.console import citations, prose
from tests.console.pages import Pages
from tests.support.failures import asked, edited, failed, passed, said, turn_of, work
from tests.support.harness import REPO

SCRIPT = "<script>alert(1)</script><img src=//example.com/x> [go](javascript:alert(1))"


def test_front_page_is_the_only_repo_or_else_the_list(lore):
    pages = Pages(lore)
    assert "No repo is known yet" in pages.front().text

    lore.call("remember", content="Money is kept in whole cents.")
    lore.call("remember", scope="shared", content="We write in English.")
    work(lore, "s1", asked("Round the tax in the cart."), edited("shop/tax.py"), branch="tax")
    home = pages.open("", scope="")
    assert "Money is kept in whole cents." in home.text
    assert "Round the tax in the cart." in home.text.partition("In progress")[2].split("Latest")[0]
    assert "Round the tax in the cart." in home.follow("tax.py").text

    lore.call("remember", scopeKey="web", content="Buttons are blue.")
    repos = pages.open("", scope="")
    assert "whole cents" not in repos.text
    assert "whole cents" in repos.follow(REPO).text


def test_an_answer_links_each_quote(lore):
    lore.say("Why eight retries?", "Eight retries cover an outage of two hours.")
    lore.call("remember", key="retries: why #8", content="An outage is survived by eight retries.")
    pages = Pages(lore)

    answer = pages.open("ask", q="How long an outage do eight retries cover?")

    assert answer.follow("s1#2").cited == "turn-2"
    memory = answer.follow("memory retries: why #8")
    assert (memory.url.path, memory.url.params["key"]) == ("/console/memory", "retries: why #8")
    assert "Other words may find more" in pages.open("ask", q="zebra").text


def test_a_briefing_links_its_turns_sessions_and_memories(lore):
    lore.distill("Add a cache to the cart.", "We chose Redis for the cache.", branch="cart")
    work(lore, "s2", asked("Write the tax report page."), edited("tax.py"), branch="tax")
    lore.call("remember", key="cents", content="Money is kept in whole cents.")
    pages = Pages(lore)

    briefing = pages.open("briefing", branch="cart")

    turn = briefing.follow("#2")
    assert (turn.url.params["id"], turn.cited) == ("s1", "turn-2")
    assert "Add a cache" in briefing.follow("s1").text
    assert "tax report" in pages.open("briefing", branch="new").follow("s2").text
    assert briefing.follow("key cents").url.params["key"] == "cents"


def test_each_form_of_citation_names_its_own_session():
    memory = "- Tabs. (derived, from ana, 2026-03-04, codex:7f #12, key tabs)"
    sections = [
        {"name": "other_conversation", "title": "Earlier: ana (a)", "lines": ["- Hi. [its #3]"]},
        {"name": "state", "title": "State", "lines": ["- Ran. [b #4]", "- Broke. [E5]", memory]},
    ]
    references = [
        piece.reference
        for section in citations.in_briefing(sections)
        for line in [section.title, *section.lines]
        for piece in line
        if piece.reference
    ]
    assert references == ["a", "a#3", "b #4", "E5", "codex:7f #12", "key tabs"]


def test_a_conversation_is_shown_whole_across_pages(lore):
    long_turn = "word " * 1_140 + "The very end."
    lore.say(long_turn, long_turn, *[f"Turn {number}." for number in range(3, 211)])
    pages = Pages(lore)

    first = pages.open("session", id="s1", **{"from": 2})
    assert (first.cited, first.text.count("The very end.")) == ("turn-2", 2)
    assert "Turn 200." in first.text and "Turn 201." not in first.text
    last = first.follow("Read on")
    assert "Turn 201." in last.text and "Turns 201 to 210 of 210" in last.text
    assert "Turn 3." in last.follow("Earlier turns").text
    assert pages.open("session", id="s1", **{"from": 205}).cited == "turn-205"
    assert "Turn 999 is not stored" in pages.open("session", id="s1", **{"from": 999}).text
    assert pages.open("session", id="unknown").status == 404


def test_a_conversation_folds_its_tools_and_is_filtered_and_searched(lore):
    steps = [failed("make test", "error: no client"), edited("shop/tax.py"), passed("make test")]
    work(lore, "s1", asked("Mend the tax."), *steps, said("The rounding was wrong."))
    pages = Pages(lore)

    page = pages.open("session", id="s1", **{"from": 2})
    assert "Ran 2 commands, of which 1 failed" in page.text and page.cited == "turn-2"
    assert page.follow("Edited shop/tax.py").url.params["path"] == "shop/tax.py"
    assert "Ran 2 commands" not in page.follow("Without tools").text
    assert "agent #5" in page.text and "agent #5" not in page.follow("Prompts").text
    found = pages.open("session", id="s1", q="rounding")
    assert "Best matches #5 reviewer's agent The rounding was wrong." in found.text


def test_an_answer_in_a_dialog_is_shown_as_the_persons_turn(lore):
    answer = facts.Answered(question="Go ahead? " + "A long plan. " * 50, answer="No, use tabs.")
    work(lore, "s1", turn_of(answer))
    page = Pages(lore).open("session", id="s1", show="prompts")
    assert "reviewer #1" in page.text and page.text.endswith("No, use tabs. Turns 1 to 1 of 1")


def test_the_timeline_searches_and_knows_every_branch(lore):
    lore.say("Add a cache to the cart.", "It uses Redis.", branch="cart")
    lore.say("Now release it.", branch="main")
    lore.say("Write the tax report.", session="s2", branch="main")
    pages = Pages(lore)

    on_cart = pages.open("timeline").follow("cart")
    assert "3 turns main cart" in on_cart.text and "tax report" not in on_cart.text
    found = pages.open("timeline", q="redis")
    assert "tax report" not in found.text
    assert found.follow("#2").cited == "turn-2"
    assert "No conversation matches" in pages.open("timeline", q="redis", person="ana").text
    backwards = pages.open("timeline", since="2026-02-01", until="2026-01-01")
    assert "ends before it begins" in backwards.text and "form" in backwards.tags


def test_a_files_page_has_all_of_its_lessons_and_only_its_conversations(lore):
    for number in range(26):
        lore.call("remember", content=f"Rule {number} holds in shop/tax.py for good.")
    lore.call("remember", content="See web/tax.py for the form.")
    work(lore, "s1", asked("Round the tax."), edited("shop/tax.py"))
    work(lore, "s2", asked("Paint the form."), edited("web/tax.py"))
    pages = Pages(lore)

    page = pages.open("file", path="shop/tax.py")

    assert "27 lessons, best first" in pages.open("lessons").text
    assert lore.call("list_lessons", countUpTo=20)["total"] == 20
    assert [scope["memories"] for scope in lore.call("list_scopes", countUpTo=20)] == [20, 0]
    assert page.text.count("holds in") == 25
    assert page.follow("Next page").text.count("holds in") == 1
    for spelling in ("./web/tax.py", "/web/tax.py", "web\\tax.py"):
        other = pages.open("file", path=spelling).text
        assert "See web/tax.py" in other and "Paint the form." in other, spelling
    assert "See web/tax.py" in pages.open("file", path="tax.py").text
    assert "Round the tax." in page.text and "the form" not in page.text


def test_stored_text_stays_text(lore):
    lore.call("remember", content=f"{SCRIPT} See a.py.")
    work(lore, "s1", asked(SCRIPT), edited("a.py"), said(SCRIPT), branch="<img>")
    pages = Pages(lore)
    for name in ("repo", "lessons", "ask", "file", "timeline", "yours", "session", "forget"):
        page = pages.open(name, id="s1", path="a.py", q="script alert")
        assert "<script>alert(1)" in page.text, name
        assert not {"script", "img"} & set(page.tags), name
        assert all(address.startswith("/console") for _, address in page.links), name


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**Done** in `a<b`", "<p><strong>Done</strong> in <code>a&lt;b</code></p>"),
        ("# Plan", "<h3>Plan</h3>"),
        (r"C:\src\__init__.py &amp;", r"<p>C:\src\__init__.py &amp;amp;</p>"),
        ("![a](//b.example) <http://c>", "<p>![a](//b.example) &lt;http://c&gt;</p>"),
        ("[a]: http://b.example", "<p>[a]: http://b.example</p>"),
        ("|a|\n|-:|", "<table><thead><tr><th>a</th></tr></thead></table>"),
    ],
)
def test_markdown_is_prose_and_loses_no_text(markdown, html):
    assert str(prose.as_html(markdown)).replace("\n", "") == html


def test_an_emptied_last_page_of_lessons_gives_way_to_the_first(lore):
    lore.call("remember", content="Money is kept in whole cents.")

    assert "whole cents" in Pages(lore).open("lessons", offset=25).text
