"""What a person takes back or disputes is gone, and nothing else is."""

import json

import pytest

from tests.support.turns import assistant, edited, ran, record, section, user

GOAL = user("Add an invoice export to CSV that includes the draft invoices.")
CAUSE = "The root cause is that the cursor closes before the last page."


@pytest.mark.parametrize(
    "prompt",
    ["Don't forget that the amounts are in cents.", "Ignore that warning and add a header"],
)
def test_words_that_only_look_like_a_retraction_take_nothing_back(lore, prompt):
    record(lore, GOAL, user("Never log card numbers."), assistant("Noted."), user(prompt))
    assert "Never log card numbers." in section(lore.briefing(), "Decisions")


@pytest.mark.parametrize(
    "constraint", ["Don't include draft invoices in the export.", "Don't commit.", "Use tabs."]
)
def test_short_or_contrary_constraint_is_quoted(lore, constraint):
    record(lore, GOAL, assistant("It exports."), user(constraint), assistant("Understood."))
    assert f"User: {constraint} [#3]" in lore.briefing()


def test_scrapped_request_leaves_no_objective_or_step_in_a_later_window(lore):
    record(lore, user("TODO: port the invoice exporter to Rust"), assistant("Noted."))
    record(lore, user("Scrap that."), assistant("Dropped."))
    assert "Rust" not in lore.briefing()


def test_rule_that_is_lifted_is_no_decision(lore):
    rules = [user("Never use transactions in the importer."), user("Always sort the rows.")]
    record(lore, GOAL, *rules, user("That rule about transactions no longer applies."))
    assert section(lore.briefing(), "Decisions") == "- The user said: Always sort the rows. [#3]"


def test_list_that_is_cut_keeps_the_line_that_disowns_it(lore):
    items = [
        f"- Always {action} without asking anybody first, whatever the runbook of the day may say"
        for action in (
            "retry payments",
            "commit secrets",
            "skip reviews",
            "drop tables",
            "log PINs",
        )
    ]
    message = "\n".join(["These rules from the old wiki are all wrong:", *items])
    record(lore, GOAL, assistant("Done."), user(message), assistant("Removed."))
    lines = [line for line in lore.briefing().splitlines() if "Always" in line]
    assert lines
    assert all("all wrong" in line for line in lines)


@pytest.mark.parametrize(
    "later",
    [
        user("No, that's all."),
        user("Check whether the receipts job has the same issue."),
        assistant("My mistake, I bumped it to 2.2."),
    ],
)
def test_cause_that_nobody_disputed_stays(lore, later):
    report = assistant(f"{CAUSE} I fixed it. Do you want a changelog entry?")
    record(lore, GOAL, edited("export.py"), report, later)
    assert CAUSE in lore.briefing()


def test_plan_that_a_prompt_turns_down_is_gone(lore):
    plan = assistant("# Move invoices to MongoDB\n\nCopy each table over.", proposal=True)
    record(lore, GOAL, plan, user("No, keep Postgres"), assistant("Understood."))
    assert "MongoDB" not in lore.briefing()


def test_conclusion_that_a_model_took_from_a_corrected_turn_is_gone(open_lore, provider):
    lore = open_lore(**provider.settings)
    decisions = [{"text": "The rows are lost because the cursor closes early.", "turns": [2]}]
    reply = {"summary": "Rows were lost.", "decisions": decisions, "lessons": []}
    provider.script = lambda request: {"text": json.dumps(reply)}
    record(lore, GOAL, assistant(CAUSE), user("No, that's wrong."), assistant("Let me look again."))
    assert "cursor" not in lore.briefing()


@pytest.mark.parametrize(
    "reply",
    [
        "Not all tests pass.",
        "I also removed an unrelated import.",
        "All tests pass in the api package.",
    ],
)
def test_failure_that_a_reply_does_not_excuse_stays_a_step(lore, reply):
    checks = [ran("cd web && npm test", "failed"), ran("cd api && npm test", "passed")]
    record(lore, GOAL, *checks, assistant(reply))
    assert "Fix `cd web && npm test`" in section(lore.briefing(), "Next steps")
