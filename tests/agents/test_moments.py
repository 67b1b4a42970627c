"""What reaches the model while an agent works."""

from tests.agents import programs, scenario
from tests.support.machine import commit

LESSON = "The discount in src/cart.py is also printed on invoices."
# Fails until the fix has been run.
MAKEFILE = """\
test:
\t@test -e rates.db || { echo "Error: the table of tax rates is missing"; exit 1; }
seed:
\ttouch rates.db
"""
FIX = "make seed"
HINT = f"It passed after running `{FIX}`."
MEMORIES_THAT_FILL_A_BRIEFING = 100


def test_failure_gets_its_earlier_fix_and_a_first_edit_its_lesson(sandbox, shop, driver):
    commit(shop, {"Makefile": MAKEFILE})
    # With every agent's files in the repo, since some agents also read those of others.
    sandbox.set_up(shop, *map(programs.driver_of, programs.ALL_IDS))
    run_tests = driver.shell(scenario.FAILING_COMMAND)
    fixing = [*run_tests, *driver.shell(FIX), *run_tests, "The tests pass."]
    sandbox.converse(driver, shop, "Run the tests.", fixing)
    [earlier_session] = sandbox.captured(shop)
    sandbox.run("wait")

    (shop / "rates.db").unlink()
    client = sandbox.client()
    repo = {"scopeKey": client.call("remember", cwd=str(shop), content=LESSON)["scopeKey"]}
    for number in range(MEMORIES_THAT_FILL_A_BRIEFING):
        client.call("remember", repo, content=f"Rule {number} holds.", importance=1)
    steps = [*scenario.edit(driver, shop), *run_tests, *run_tests, "They fail."]
    requests = sandbox.converse(driver, shop, "Carry on.", steps).requests

    *_, before_edit, after_edit, after_failure, after_second_failure = requests
    assert LESSON not in before_edit
    assert after_edit.count(LESSON) == after_second_failure.count(LESSON) == 1
    assert HINT not in after_edit
    assert after_failure.count(HINT) == after_second_failure.count(HINT) == 1

    # What teamlore added to a tool's result does not disturb how the conversation is read.
    sessions = sandbox.captured(shop)
    del sessions[earlier_session]
    [[_prompt, edit, failure, second_failure, _reply]] = sessions.values()
    assert edit == ("tool", "Edited src/cart.py")
    assert failure == second_failure
    assert failure[1].startswith(f"Ran `{scenario.FAILING_COMMAND}`: failed")
