"""A rule is read together with its heading and the sentences beside it."""

import pytest

from teamlore.checkpoints.rules.distiller import distill
from teamlore.evidence.models import Event


def read(*prompts):
    """Return what is proposed, and what the briefing gives as decided."""
    events = [Event(seq=seq, role="user", content=text) for seq, text in enumerate(prompts, 1)]
    draft = distill(None, events)
    decisions = [note.text.removeprefix("The user said: ") for note in draft.handoff.decisions]
    return [suggestion.content for suggestion in draft.suggestions], decisions


@pytest.mark.parametrize(
    "prompt",
    [
        "Habits to break:\n- Always rebase shared branches.\n- Never write tests first.",
        "## Myths\n\nAlways cache every query.\n\nNever index foreign keys.",
        "**Anti-patterns**\n1. Always catch every exception.",
        "Das gilt alles nicht mehr:\n\n* Never deploy on Fridays.",
        "Bad ideas from last year\n- We always deploy from laptops.",
        "Drop these:\nTabs in YAML.\nAlways pin every dependency.",
        "Notes:\n- Rejected\n  - Always store money as floats.",
        "Our last lead left a policy that is obsolete. Never upgrade the compiler.",
        "Always commit the build folder. Lots of people think so. That is wrong.",
        "Never squash commits.\n\nDisregard that, it came from another repo.",
    ],
)
def test_disowned_rule_is_neither_proposed_nor_decided(prompt):
    assert read(prompt) == ([], [])


@pytest.mark.parametrize(
    "prompt",
    [
        "Never mock the database. That holds for integration tests only.",
        "Always use tabs. Except in YAML files.",
        "This next bit is just for the vendor folder. Never fix lint warnings.",
        "Never edit migrations. Das gilt nur für veröffentlichte.",
        "Never add comments. Just kidding.",
        "These are our worst habits. We always force pushes to main.",
        "Never amend commits. It breaks the review links.",
    ],
)
def test_rule_keeps_the_sentence_that_may_bear_on_it(prompt):
    assert read(prompt) == ([prompt], [prompt])


def test_limit_reaches_every_rule_that_it_covers():
    listed, _ = read(
        "In the mobile app:\n- Never block the main thread.\n- Always ship both icons."
    )
    assert listed == [
        "In the mobile app: Never block the main thread.",
        "In the mobile app: Always ship both icons.",
    ]
    _, decided = read("Never use mocks. Always seed the data. Both rules are for e2e tests.")
    assert decided == [
        "Never use mocks. Both rules are for e2e tests.",
        "Always seed the data. Both rules are for e2e tests.",
    ]


@pytest.mark.parametrize(
    "prompt",
    [
        "Our conventions:\n- Never store money as floats.\n- Small commits",
        "Fix the wrong totals. Never store money as floats. Then run the tests.",
        "That's wrong. Never store money as floats. Thanks!",
        "Fix this error:\n```\nTypeError\n```\nNever store money as floats.",
        "The totals are off. Also, never store money as floats.",
    ],
)
def test_rule_among_harmless_sentences_stands_alone(prompt):
    proposed, _ = read(prompt)
    assert proposed == ["Never store money as floats."]


def test_audit_leaves_a_rule_in_unclear_company_to_a_person(lore):
    unclear = lore.candidate("Never add comments. Just kidding.")
    limited = lore.candidate("Always use tabs. Except in YAML files.", session="s2")
    assert unclear["reviewMetadata"]["audit"]["decision"] == "needs_review"
    assert limited["reviewMetadata"]["audit"]["decision"] == "approve"


def test_decision_gives_way_only_to_what_surely_replaces_it():
    swapped = [
        "Always start workers before the gateway.",
        "Always start the gateway before workers.",
    ]
    assert read(*swapped)[1] == swapped
    assert read("Always squash commits.", "Never squash commits.")[1] == ["Never squash commits."]
