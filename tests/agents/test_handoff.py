"""What every agent must do in a repo that was set up."""

from teamlore_cli.agents import find_agent
from tests.agents import programs, scenario


def next_agent(driver):
    """Return the chosen agent after this one, so that each both hands over and takes over."""
    drivers = programs.chosen_drivers()
    return drivers[(drivers.index(driver) + 1) % len(drivers)]


def test_conversation_is_captured_and_briefs_the_next_agent(sandbox, shop, driver):
    # With every agent's files in the repo, since some agents also read those of others.
    sandbox.set_up(shop, *map(programs.driver_of, programs.ALL_IDS))

    sandbox.converse(driver, shop, scenario.PROMPT, scenario.steps(driver, shop))

    [(session_id, turns)] = sandbox.captured(shop).items()
    assert session_id.startswith(f"{driver.id}:")
    assert turns == scenario.TURNS

    successor = next_agent(driver)
    conversation = sandbox.converse(successor, shop, "Carry on.", ["I will round the totals."])

    [request] = conversation.requests
    assert request.count(f"with {find_agent(driver.id).title}") == 1
    assert scenario.PROMPT in request
    assert "no commit recorded since: src/cart.py" in request
    assert scenario.FAILING_COMMAND in request
    assert scenario.NEXT_STEP in request

    sessions = sandbox.captured(shop)
    assert sessions.pop(session_id) == scenario.TURNS
    [(session_id, turns)] = sessions.items()
    assert session_id.startswith(f"{successor.id}:")
    assert turns == [("user", "Carry on."), ("assistant", "I will round the totals.")]


def test_agent_calls_a_tool_of_the_mcp_server(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    sandbox.client().call("remember", cwd=str(shop), content=scenario.MEMORY)
    steps = [*scenario.look_up(driver), "They are cents."]

    conversation = sandbox.converse(driver, shop, "Look it up.", steps)

    # The briefing may quote the memory as well, so the tool's result is one mention more.
    first_request, *_, last_request = conversation.requests
    assert last_request.count(scenario.MEMORY) > first_request.count(scenario.MEMORY)
