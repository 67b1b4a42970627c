"""Claude Code and Codex both install the plugin from this repo."""

import json
from pathlib import Path

import pytest

from tests.agents import programs, scenario
from tests.agents.wire_formats import Call

pytestmark = pytest.mark.agents("claude_code", "codex")

MARKETPLACE = Path(__file__).parents[2]
INSTALL_COMMANDS = {"claude_code": "install", "codex": "add"}
PROMPT = "Carry on."
REPLY = "I will round the totals."


def install_plugin(sandbox, driver, folder):
    sandbox.run_agent(driver, folder, "plugin", "marketplace", "add", MARKETPLACE)
    sandbox.run_agent(driver, folder, "plugin", INSTALL_COMMANDS[driver.id], "teamlore@teamlore")


def assert_briefed_and_captured_once(sandbox, driver, folder, search):
    sandbox.client().call("remember", cwd=str(folder), content=scenario.MEMORY)

    requests = sandbox.converse(driver, folder, PROMPT, [*search, REPLY]).requests

    assert requests[0].count(scenario.MEMORY) == 1
    assert requests[-1].count(scenario.MEMORY) > 1
    [(session_id, turns)] = sandbox.captured(folder).items()
    assert session_id.startswith(f"{driver.id}:")
    assert [turn for turn in turns if turn[0] != "tool"] == [("user", PROMPT), ("assistant", REPLY)]


def test_plugin_serves_a_repo_that_was_set_up_for_another_agent(sandbox, shop, driver):
    other = programs.driver_of("codex" if driver.id == "claude_code" else "claude_code")
    sandbox.set_up(shop, other)
    install_plugin(sandbox, driver, shop)
    sandbox.is_teamlore_on_path = False

    search = scenario.look_up(driver)
    if driver.id == "claude_code":
        name = f"mcp__plugin_teamlore_teamlore__{scenario.TOOL}"
        search = [Call("ToolSearch", {"query": f"select:{name}"}), Call(name, {"query": "prices"})]
        allowed = {"permissions": {"allow": [name]}}
        (shop / ".claude").mkdir()
        (shop / ".claude/settings.local.json").write_text(json.dumps(allowed))
    assert_briefed_and_captured_once(sandbox, driver, shop / "src", search)


def test_nothing_happens_twice_with_both_the_plugin_and_the_repos_files(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    install_plugin(sandbox, driver, shop)
    search = scenario.look_up(driver)
    assert_briefed_and_captured_once(sandbox, driver, shop, search)


def test_plugin_does_nothing_in_a_repo_that_was_not_set_up(sandbox, shop, driver):
    install_plugin(sandbox, driver, shop)
    sandbox.client().call("remember", cwd=str(shop), content=scenario.MEMORY)

    steps = [*driver.mcp("recall", {"query": "prices"}), REPLY]
    requests = sandbox.converse(driver, shop, PROMPT, steps).requests

    assert scenario.MEMORY not in requests[-1]
    assert "get_briefing" not in requests[-1]
    assert sandbox.captured(shop) == {}
    assert not (sandbox.home / "spool").exists()
