"""Which of a conversation's words a briefing quotes."""

import json

import pytest
from sqlalchemy import select, update

from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules.conversation import fold
from teamlore.common.facts import PLAN_QUESTION, TOOL_QUESTION, Answered
from tests.support.turns import assistant, edited, events, ran, record, section, tool, user

GOAL = user("Make the nightly import finish within an hour.")
OPTIONS = assistant(
    "There are three ways:\n\n1. Add an index on `sku`\n2. **Batch the inserts**\n"
    "3. Skip unchanged rows\n\nWhich would you like?"
)


def busywork(count):
    turns = []
    for number in range(count):
        turns += [
            user(f"Rename the helper{number} module to something clearer than util{number}."),
            edited(f"helper{number}.py"),
            assistant(f"Renamed `helper{number}.py`, and updated its callers in `app{number}.py`."),
        ]
    return turns


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        (OPTIONS, "yeah 2 and 3", "2. Batch the inserts. 3. Skip unchanged rows."),
        (OPTIONS, "let's go with option 1", "1. Add an index on `sku`."),
        (
            assistant("It is slow. I'd add an index on `sku`. Shall I?"),
            "yep let's do it",
            "I'd add an index on `sku`. Shall I?",
        ),
        (OPTIONS, "wait 2 seconds between batches", None),
        (OPTIONS, "do 7", None),
    ],
)
def test_short_answer_comes_with_what_it_answers(reply, answer, expected):
    request = fold(None, events(GOAL, reply, user(answer))).requests[-1]
    assert request.text == (f"{answer} (in answer to: {expected})" if expected else answer)


def test_early_constraint_outlives_the_agents_later_words(lore):
    constraint = user("please don't amend commits, it breaks our release tooling")
    record(lore, GOAL, assistant("On it."), constraint, assistant("Understood."), *busywork(12))
    text = lore.briefing(budgetTokens=600)
    assert "User: please don't amend commits, it breaks our release tooling [#3]" in text


def test_cause_at_the_end_of_a_long_reply_is_kept(lore):
    looked_at = "\n\n".join(f"I read part {number} of the loader." for number in range(40))
    cause = "The root cause is that `load_row` opens a new connection for each of the rows."
    record(lore, GOAL, assistant(f"{looked_at}\n\n{cause}"), user("ok, thanks"))
    assert cause in lore.briefing(budgetTokens=600)


@pytest.mark.parametrize(
    "correction",
    [
        user("No, the disk is idle all night. Look at the database instead."),
        tool(Answered(question=TOOL_QUESTION, answer="no. That's wrong, the disk is idle.")),
        assistant("I was wrong: the disk is idle, since `backup.sh` only runs on Sundays."),
    ],
)
def test_diagnosis_that_was_withdrawn_is_gone(lore, correction):
    diagnosis = assistant("The problem is that the nightly backup saturates the storage volume.")
    record(lore, GOAL, diagnosis, correction, assistant("The inserts are not batched."))
    text = lore.briefing()
    assert "saturates" not in text
    assert "the disk is idle" in text
    assert "asked to use a tool" not in text


def test_refused_plan_leaves_only_the_reason(lore):
    plan = "# Shard the table\n\nSplit `products` across four databases by the hash of `sku`."
    refusal = Answered(question=f"{PLAN_QUESTION} Shard the table", answer="no. Too much to run.")
    record(lore, GOAL, assistant(plan, proposal=True), tool(refusal), assistant("Understood."))
    text = lore.briefing()
    assert '- User: (sending back the plan "Shard the table") Too much to run. [#3]' in text
    assert "four databases" not in text


def test_chores_and_repeats_take_no_budget(lore):
    finding = assistant("Good catch - `load_row` opened a connection for each of the rows.")
    chores = [user("commit"), assistant("Committed."), user("please continue")]
    record(lore, GOAL, finding, *chores, finding, user("commit and push"), assistant("Pushed."))
    text = lore.briefing()
    assert text.count("opened a connection") == 1
    assert text.count("nightly import") == 1
    for waste in ("Good catch", "User: commit", "please continue"):
        assert waste not in text


def test_parts_of_one_list_share_a_line_and_its_introduction(lore):
    items = [f"- The {name} step now streams its rows, {'and so on, ' * 12}done" for name in "XYZ"]
    items = [
        f"{item} with `{word}`" for item, word in zip(items, ("gzip", "csv", "s3"), strict=True)
    ]
    record(lore, GOAL, assistant("Changes to the loader:\n" + "\n".join(items)))
    assert lore.briefing().count("Changes to the loader") == 1


def test_item_is_quoted_with_the_option_that_it_belongs_to(lore):
    reply = (
        "## Option 1: Shard\n\n**Pros:**\n- It scales to any number of products\n\n"
        "## Option 2: Batch\n\n**Pros:**\n- It is already tested in staging\n\n"
        "## Files\n\n1. **load.py**\n- Streams the rows from storage"
    )
    record(lore, GOAL, assistant(reply))
    text = lore.briefing()
    assert "Option 2: Batch: Pros: It is already tested in staging." in text
    assert "load.py: Streams the rows from storage." in text


def test_fault_that_edits_followed_is_marked_and_a_guess_is_dropped(lore):
    record(
        lore,
        GOAL,
        assistant("The problem might be that the replica lags behind the primary.", final=False),
        assistant("The problem is that `load_row` never reuses its connection.", final=False),
        edited("load.py"),
        assistant("It takes connections from the pool now."),
    )
    text = lore.briefing()
    assert "Agent, before later edits: The problem is that `load_row` never reuses" in text
    assert "replica" not in text


def test_rule_that_became_a_memory_is_said_once_and_a_rejected_one_never(lore):
    for rule in ("Never log card numbers.", "Always squash merge commits."):
        record(lore, user(rule), assistant("Noted."))
    by_content = {
        proposal["candidate"]["content"]: proposal["id"]
        for proposal in lore.call("list_memory_candidates")
    }
    lore.call("promote_memory_candidate", candidateId=by_content["Never log card numbers."])
    lore.call(
        "reject_memory_candidate",
        candidateId=by_content["Always squash merge commits."],
        reason="We rebase.",
    )
    text = lore.briefing()
    assert text.count("card numbers") == 1
    assert "Never log card numbers. (reviewed" in text
    assert "squash" not in text


def test_checkpoint_of_an_earlier_release_reads_and_goes_on(lore):
    record(lore, GOAL, edited("load.py"), assistant("The inserts are batched by the thousand now."))
    (stored,) = lore.rows(select(Checkpoint.handoff))
    old = {name: value for name, value in stored.items() if name not in ("excerpts", "goals")}
    lore.execute(update(Checkpoint).values(handoff=old))

    assert "batched by the thousand" in lore.briefing()
    record(lore, user("Does it log its progress?"), assistant("It prints a line for each batch."))
    text = lore.briefing()
    assert "Objective: Make the nightly import" in text
    assert "batched by the thousand" in text


def test_what_a_model_wrote_gets_the_same_checks(open_lore, provider):
    lore = open_lore(**provider.settings)
    reply = {
        "summary": "The import was sped up.",
        "state": [{"text": "Inserts go in batches of a thousand rows.", "turns": [7]}],
        "decisions": [{"text": "The table is to be sharded over four hosts.", "turns": [1]}],
        "todos": [
            {"text": "Fix the failing tests of the loader.", "turns": [4]},
            {"text": "Update the operator's guide.", "turns": [4]},
            {"text": "Tell support about the new schedule.", "turns": [7]},
        ],
        "questions": [{"text": "How many hosts are there?", "turns": [1]}],
    }
    provider.script = lambda request: {"text": json.dumps(reply | {"lessons": []})}
    record(
        lore,
        user("Shard the products table."),
        user("Scrap that. Make the nightly import finish within an hour."),
        edited("load.py"),
        ran("pytest tests/test_load.py", "failed"),
        edited("load.py"),
        ran("make test", "passed"),
        assistant("It is batched, and I updated the operator's guide."),
    )
    text = lore.briefing()
    assert section(text, "Next steps") == "- Tell support about the new schedule. [#7]"
    assert "Summary: Inserts go in batches of a thousand rows. [#7]" in text
    for stale in ("shard", "hosts", "failing tests", "may be done"):
        assert stale not in text.lower()
