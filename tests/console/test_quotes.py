"""How the pages quote a turn: whose words they are, and how they read."""

import pytest

from teamlore.common.facts import Answered
from teamlore_gateway.console import prose
from tests.console.pages import Pages
from tests.support.failures import asked, said, turn_of, work

CAUSE = "The root cause was that the client retries on 409, which must never be retried."


def test_a_hit_reads_as_text_and_shows_the_word_that_matched(lore):
    filler = "The rest of the page was left as it is. " * 12
    reply = f"## Done\n\n{filler}\n\n- **Exports** of `a*b*c` go to Zanzibar\n- Nothing else"
    work(lore, "s1", asked("Tidy the page."), said(reply))
    pages = Pages(lore)

    for page in (
        pages.open("timeline", q="zanzibar?"),
        pages.open("session", id="s1", q="zanzibar"),
    ):
        assert "#2 reviewer's agent …" in page.text
        assert "• Exports of a*b*c go to Zanzibar • Nothing else" in page.text


def test_a_hit_in_a_dialog_is_the_persons(lore):
    answer = turn_of(Answered(question="Which region?", answer="Zanzibar"))
    work(lore, "s1", asked("Deploy the shop."), answer)

    assert "#2 reviewer Which region?" in Pages(lore).open("timeline", q="zanzibar").text


def test_an_agents_markdown_is_formatted_in_the_evidence(lore):
    work(lore, "s1", asked("Why was the card charged twice?"), said(f"**Found it.** {CAUSE}"))

    review = Pages(lore).open("review")

    assert "<strong>Found it.</strong> The root cause" in review.markup


def test_an_instruction_file_is_not_the_agents_words(lore):
    guide = said("Use uv.") | {"metadata": {"path": "AGENTS.md"}}
    lore.call("append_events", sessionId="git:instructions", events=[guide])

    assert "AGENTS.md #1 Use uv." in Pages(lore).open("session", id="git:instructions").text


@pytest.mark.parametrize(
    ("text", "markup"),
    [
        ("Run `a <b>` or `c`s", "Run <code>a &lt;b&gt;</code> or <code>c</code>s"),
        ("…end`, and then `make`.", "…end`, and then <code>make</code>."),
        ("See ```sh make ``` and `x`", "See ```sh make ``` and <code>x</code>"),
        ("Cut at `git st…", "Cut at `git st…"),
    ],
)
def test_only_whole_spans_are_shown_as_code(text, markup):
    assert prose.with_code(text) == markup
