"""Only open work is a next step."""

import pytest

from teamlore.checkpoints.handoff import Check, Handoff
from teamlore.checkpoints.next_steps import open_work, unclear_work
from teamlore.checkpoints.rules.conversation import fold
from teamlore.common.facts import CommandError, CommandRun, PlanSet, PlanStep
from tests.support.turns import (
    assistant,
    committed,
    edited,
    events,
    ran,
    record,
    section,
    tool,
    user,
)


def steps(*turns):
    return [step.text for step in open_work(fold(None, events(*turns)))]


def checks(*turns):
    return [(check.command, check.outcome) for check in fold(None, events(*turns)).checks]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("go test ./shop -run TestCart", "make test"),
        ("go test -tags=integration ./shop", "just test:ci"),
        ("go build ./...", "go test ./..."),
        ("npx vitest run cart.test.ts", "pnpm test"),
        ("ruff check src", "make lint"),
        ("pytest tests/test_cart.py", "make check"),
        ("cd packages/web && npm test", "npm test"),
        ("cd /home/ann/api && pytest", "pytest"),
    ],
)
def test_wider_run_closes_a_failure(failed, passed):
    assert checks(ran(failed, "failed"), ran(passed, "passed")) == [(passed, "passed")]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("pytest", "npm test"),
        ("go test -tags=integration ./...", "go test ./..."),
        ("npm run test:e2e", "npm test"),
        ("make test", "make lint"),
        ("mypy src", "ruff check"),
        ("go test ./...", "go test -run=TestCart ./..."),
        ("npm run build", "npm test"),
        ("npm test", "cd api && npm test"),
    ],
)
def test_other_run_leaves_a_failure_standing(failed, passed):
    assert (failed, "failed") in checks(ran(failed, "failed"), ran(passed, "passed"))


def test_failure_that_an_earlier_release_stored_is_closed_by_its_wider_run():
    stored = Handoff(
        checks=[
            Check(command="go test ./shop", outcome="failed", seq=3),
            Check(command="make test", outcome="passed", seq=9),
        ]
    )
    assert open_work(stored) == []


def test_packages_are_told_apart_by_the_folder_of_each_run():
    assert steps(
        ran("npm test", "failed", package="packages/web"),
        ran("cd ../api && npm test", "passed", package="packages/web"),
        assistant("I renamed the field."),
    ) == ["Fix `cd packages/web && npm test`, which failed when last run."]


def test_failed_line_blames_the_part_that_printed_the_error():
    error = CommandError(signature="test: TestCart", text="TestCart")
    both = CommandRun(command="make lint && make test", outcome="failed", errors=[error])
    assert steps(tool(both), ran("make lint", "passed"), assistant("Lint is clean.")) == [
        "Fix `make test`, which failed when last run (TestCart)."
    ]


def test_failure_with_an_edit_after_it_is_to_be_run_again():
    assert steps(ran("pytest", "failed"), edited("cart.py"), assistant("That should do.")) == [
        "Run `pytest` again. It failed before the last edits."
    ]


@pytest.mark.parametrize(
    "since",
    [
        [assistant("That failure is pre-existing, and unrelated to the cart.")],
        [edited("cart.py"), ran("pytest tests/test_cart.py", "passed"), assistant("Fixed.")],
        [edited("cart.py"), committed("Fix the cart"), assistant("Committed.")],
    ],
)
def test_failure_that_may_pass_now_is_only_reported_as_last_seen(lore, since):
    record(lore, user("Make the cart keep its items."), ran("pytest", "failed"), *since)
    text = lore.briefing()
    assert section(text, "Next steps") == ""
    assert "`pytest` failed when last run, and was not run again. [#2]" in text


def test_request_to_commit_is_open_until_the_commit():
    asked = [user("Add a cart."), edited("cart.py"), assistant("Added."), user("commit this")]
    assert steps(*asked) == ["Finish the last request, which has no closing reply: commit this"]
    assert steps(*asked, committed("Add a cart")) == []


def test_request_that_was_begun_is_not_given_as_a_step_to_do(lore):
    record(
        lore,
        user("Make the cart keep its items between visits."),
        edited("cart.py"),
        assistant("It keeps them."),
        user("Add a test for an expired cookie."),
        edited("test_cart.py"),
    )
    text = lore.briefing()
    assert section(text, "Next steps").startswith("- See what is left of the last request")
    assert "expired cookie" not in section(text, "Next steps")
    assert text.count("expired cookie") == 1
    assert "No test, build or lint is recorded after the change to test_cart.py" in text


def test_record_that_ends_on_a_failed_command_says_so(lore):
    error = CommandError(signature="conflict", text="CONFLICT in cart.py")
    merge = tool(CommandRun(command="git merge main", outcome="failed", errors=[error]))
    asked = [user("Bring the cart branch up to date."), assistant("Let me merge main.")]
    record(lore, *asked, ran("grep -r cart docs", "failed"), merge)
    state = section(lore.briefing(), "Where the work stands")
    assert state == (
        "- The agent last announced, and began: Let me merge main. [#2]\n"
        "- Its last command failed: `git merge main`: CONFLICT in cart.py [#4]"
    )


def test_file_that_was_restored_is_not_changed():
    turns = events(edited("a.py"), edited("b.py"), ran("git checkout -- a.py && ls", "passed"))
    assert [file.path for file in fold(None, turns).files] == ["b.py"]


def test_todo_that_later_edits_may_have_done_is_no_step():
    report = assistant("Added.\n\nNext steps:\n- Handle an empty basket\n- Run the tests")
    later = [user("go on"), edited("cart.py"), ran("pytest", "passed"), assistant("There.")]
    handoff = fold(None, events(user("Add a cart."), report, *later))

    assert open_work(handoff) == []
    assert [note.text for note in unclear_work(handoff)] == [
        "Open before the last edits, and may be done: Handle an empty basket"
    ]


def test_list_is_open_only_while_the_agent_keeps_it_up():
    plan = PlanSet(steps=[PlanStep(text="Add the table", status="in_progress")])
    begun = [user("Store carts."), tool(plan), edited("tables.py")]
    assert "In progress: Add the table" in steps(*begun)
    assert steps(*begun, assistant("Stored."), user("thanks, what else?"), assistant("No.")) == []


def test_side_question_does_not_hide_the_branchs_open_work(lore):
    failing = [user("Add a cart."), edited("cart.py"), ran("pytest", "failed"), assistant("Hm.")]
    record(lore, *failing, session="work", branch="cart", hours_ago=3)
    record(lore, user("Which Python is this?"), assistant("3.12."), session="ask", branch="cart")
    assert section(lore.briefing(branch="cart"), "Next steps") == (
        "- Fix `pytest`, which failed when last run. [work #3]"
    )

    fixed = [user("Mend the test."), edited("cart.py"), ran("pytest", "passed"), assistant("Ok.")]
    record(lore, *fixed, session="fix", branch="cart", hours_ago=0)
    assert section(lore.briefing(branch="cart"), "Next steps") == ""


@pytest.mark.parametrize(
    ("request_text", "passed"),
    [
        ("Fix the flaky checkout tests in the payments suite", "ruff check"),
        ("Run the tests, then add a PDF renderer", "pytest"),
        ("Run the tests", "ruff check"),
    ],
)
def test_passing_check_does_not_close_a_request_for_more(request_text, passed):
    (step,) = steps(user(request_text), ran(passed, "passed"))
    assert step.endswith(request_text)


def test_request_whose_edits_passed_the_tests_is_no_step(lore):
    earlier = [user("Make the cart keep its items."), edited("cart.py"), assistant("It does.")]
    record(lore, *earlier, user("Expire them too."), edited("cart.py"), ran("pytest", "passed"))
    text = lore.briefing()
    assert section(text, "Next steps") == ""
    assert "Last request, with no closing reply: Expire them too." in text


def test_earlier_conversations_work_is_open_until_a_later_one_does_it(lore):
    todos = [user("TODO: add the BOM header"), user("TODO: quote the commas")]
    failing = [edited("export.py"), ran("pytest", "failed"), assistant("One fails.")]
    record(lore, *todos, *failing, session="a", branch="csv", hours_ago=3)
    typo = [user("Fix the typo."), edited("README.md"), assistant("The BOM header is done too.")]
    record(lore, *typo, session="b", branch="csv")
    assert section(lore.briefing(branch="csv"), "Next steps") == (
        "- Run `pytest` again. It failed before the last edits. [a #4]\n- quote the commas [a #2]"
    )
