"""The request and the explanation that `blame` quotes."""

from tests.blame.conftest import RETRY

PLAN = "# Plan: Retry failed fetches\n\nWrap each fetch in a loop.\n"


def blamed(project, log):
    project.ingest(log)
    return project.blame("fetch.py", 1)[0]


def request_after(project, log):
    return blamed(project, project.write(log, "fetch.py", RETRY))["request"]


def test_bare_yes_comes_with_what_it_answers(project):
    log = project.conversation("c", "Why does the import fail at night?")
    question = "Shall I retry each request up to three times when that happens?"
    log.assistant(f"The supplier answers 503 during its backup. {question}").user("yes")
    assert request_after(project, log) == f"yes (in answer to: {question})"


def test_number_comes_with_the_option_that_it_picks(project):
    log = project.conversation("c", "Why does the import fail at night?")
    log.assistant("1. Run it later\n2. Retry each request\n\nWhich one?").user("2, but log it")
    assert request_after(project, log) == "2, but log it (in answer to: 2. Retry each request.)"


def test_accepted_plan_is_named_by_its_title(project):
    log = project.conversation("c", "Think about the nightly failures.")
    log.tool("ExitPlanMode", {"plan": PLAN}, "User has approved your plan.")
    assert request_after(project, log) == "Implement the plan: Retry failed fetches"


def test_carried_plan_is_named_by_its_title(project):
    log = project.conversation("c", f"Implement the following plan:\n\n{PLAN}")
    assert request_after(project, log) == "Implement the plan: Retry failed fetches"


def test_go_on_gives_way_to_the_request_before_it(project):
    log = project.conversation("c").assistant("I have read the client.").user("continue")
    assert request_after(project, log) == "Retry the requests that fail."


def test_explanation_is_about_this_edit(project):
    log = project.conversation("c").assistant("The changelog needs an entry.")
    project.write(log, "CHANGES.md", "Retries.\n")
    log.assistant("Now I have the full picture. Let me check the logs.")
    log.assistant("The supplier answers 503 during its backup, so a retry is enough.")
    project.write(log, "fetch.py", RETRY)
    log.assistant("Done!\n\nCHANGES.md has a new entry.\n\n`fetch.py` now tries three times.")
    log.user("Thanks. Now the docs.").assistant("I have described fetch.py.")

    found = blamed(project, log)
    assert found["request"] == "Retry the requests that fail."
    assert found["explanation"] == (
        "The supplier answers 503 during its backup, so a retry is enough. "
        "`fetch.py` now tries three times."
    )
