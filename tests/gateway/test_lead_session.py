"""Which session a briefing leads with."""

from datetime import UTC, datetime, timedelta

import pytest

from teamlore_cli.capture.transcripts import tools


def lead(lore, **arguments):
    heading, _, _ = lore.briefing(**arguments).partition("\n## ")
    return heading.partition("cites turn n of session ")[2].partition(".")[0]


def append(lore, session, *events):
    lore.call("append_events", sessionId=session, branch="main", events=list(events))


def fact(fact):
    return {"role": "tool", "content": str(fact), "metadata": {"fact": fact.as_json()}}


def scripted(text):
    return {"role": "user", "content": text, "metadata": {"scripted": True}}


@pytest.mark.parametrize("branch", [None, "main"])
def test_one_shot_runs_do_not_hide_a_persons_work(lore, branch):
    append(lore, "run", scripted("Summarise the last diff."))
    assert lead(lore, branch=branch) == "run"

    lore.say("Move billing to the new ledger.", session="person", branch="main")
    for number in range(6):
        append(lore, f"run{number}", scripted("Summarise the last diff."))
    assert lead(lore, branch=branch) == "person"

    edit = fact(tools.file_fact("a.py", None, "edited"))
    append(lore, "fixer", scripted("Fix the lint errors."), edit)
    assert lead(lore, branch=branch) == "fixer"


def test_conversation_that_goes_on_gets_its_own_state_first(lore):
    lore.say("Move billing to the new ledger.", session="a")
    lore.say("Rename the report page.", session="b")
    assert lead(lore) == "b"
    assert lead(lore, sessionId="a") == "a"
    assert lead(lore, sessionId="unknown") == "b"
    assert "Rename the report page." in lore.briefing(sessionId="a")


@pytest.mark.parametrize(("bulk", "minutes_ago"), [(False, 0), (True, 120)])
def test_session_dated_in_the_future_does_not_stay_the_newest(lore, bulk, minutes_ago):
    future = "2036-01-01T00:00:00Z"
    lore.distill("Move billing to the new ledger.", session="a", at=future, branch="m", bulk=bulk)
    today = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    lore.distill("Rename the report page.", session="b", at=today.isoformat(), branch="m")
    assert lead(lore) == "b"
    assert lead(lore, branch="m") == "b"
    assert lore.checkpoints()[-1]["sessionId"] == "b"


def test_plan_that_was_carried_into_a_new_conversation_links_the_two(lore):
    plan = "# Split the cart\n\n" + "Move one more part of the totals.\n" * 20
    proposal = {"role": "assistant", "content": plan, "metadata": {"proposal": True}}
    append(lore, "planning", {"role": "user", "content": "Plan the cart's split."}, proposal)
    prompt = {"role": "user", "content": f"Implement the following plan:\n\n{plan}"}
    append(lore, "doing", fact(tools.plan_answer(plan, "yes")), prompt)

    briefing = lore.briefing()
    assert "## Earlier in this work: reviewer, just now (planning)" in briefing
    assert "approved?" not in briefing
